#include "batch/results.h"

#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "batch/tasks.h"
#include "common/fd.h"
#include "common/file.h"
#include "common/listing.h"
#include "common/map.h"
#include "common/random.h"
#include "common/store.h"

#define ATTEMPTS ".attempts"

enum {
    RESULTS_VERSION = 1,
    ID_LENGTH = 12,
    OPEN_FOLDERS_MAX = 2,
};

static char *task_folder(const struct results *results, const cJSON *task)
{
    return path_join(results->folder, json_text(task, "name"));
}

/* With no valid `id`, it makes one up. */
static char *attempt_folder(const struct results *results, const cJSON *task, const char *id)
{
    char fresh[ID_LENGTH + 1];

    random_hex(fresh, sizeof fresh);
    return text_format("%s/" ATTEMPTS "/%s.%s", results->folder, json_text(task, "name"),
                       id && strlen(id) == ID_LENGTH && !strchr(id, '/') ? id : fresh);
}

static char *print_line(cJSON *content)
{
    json_set_integer(content, "version", RESULTS_VERSION);

    scoped_text printed = json_print(content);

    return text_format("%s\n", printed);
}

static bool add_names(struct strings *names, const cJSON *tasks)
{
    const size_t before = names->count;
    struct map listed = {0};
    const cJSON *task;

    for (size_t i = 0; i < before; i++)
        map_put(&listed, names->items[i], names);
    cJSON_ArrayForEach(task, tasks)
        if (!map_get(&listed, json_text(task, "name")))
            strings_add(names, json_text(task, "name"));
    map_free(&listed, NULL);
    return names->count > before;
}

int results_announce(const struct results *results, const cJSON *tasks, struct error *err)
{
    scoped_text attempts = path_join(results->folder, ATTEMPTS);
    scoped_text path = path_join(results->folder, BATCH_FILE);
    scoped_json earlier = NULL;
    scoped_json list = cJSON_CreateObject();
    scoped_strings names = {0};

    if (folder_make(AT_FDCWD, attempts, 0777, err) < 0 || store_read(AT_FDCWD, path, &earlier, err) < 0)
        return error_result(err);
    json_get_strings(earlier, "tasks", &names);
    if (!add_names(&names, tasks))
        return 0;
    json_set_strings(list, "tasks", &names);

    scoped_text line = print_line(list);

    /* Unlike the state folder's files, these are as readable as the user's umask makes them. */
    return file_replace(AT_FDCWD, path, line, strlen(line), 0666, err);
}

int results_read(const struct results *results, const cJSON *task, cJSON **ret, struct error *err)
{
    scoped_text folder = task_folder(results, task);
    scoped_text path = path_join(folder, RESULT_FILE);

    return store_read(AT_FDCWD, path, ret, err);
}

bool results_settle(const struct results *results, const cJSON *task, const cJSON *result)
{
    const char *outcome = json_text(result, "outcome");
    const bool ran = !text_equal(outcome, OUTCOME_NOT_CLONED) && !text_equal(outcome, OUTCOME_NOT_RUN);

    return tasks_equal(task, result) &&
           (text_equal(json_text(result, "run"), results->run) || text_equal(outcome, OUTCOME_OK) ||
            (ran && !results->retries_failed));
}

/* A result whose result.json was removed is still known by its other files. */
int results_check_place(const struct results *results, const cJSON *task, struct error *err)
{
    scoped_text folder = task_folder(results, task);
    scoped_strings names = {0};
    struct stat status;

    if (lstat(folder, &status) < 0)
        return errno == ENOENT ? 0 : error_set(err, errno, "open %s", folder);
    if (S_ISDIR(status.st_mode) && folder_list(AT_FDCWD, folder, &names) == 0 &&
        (names.count == 0 || strings_contain(&names, RESULT_FILE) ||
         (strings_contain(&names, PATCH_FILE) && strings_contain(&names, OUTPUT_FILE))))
        return 0;
    return error_say(err, EEXIST,
                     "%s is there already, and is no result; move it, or name another folder with -o",
                     folder);
}

int results_begin(const struct results *results, const cJSON *task, char **ret, struct error *err)
{
    scoped_text attempt = attempt_folder(results, task, NULL);

    if (mkdir(attempt, 0777) < 0)
        return error_set(err, errno, "make %s", attempt);
    *ret = TAKE(attempt);
    return 0;
}

static int start_writing(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    scoped_fd file = kind == FTW_F && status->st_size > 0 ? open(path, O_RDONLY | O_CLOEXEC) : -1;

    (void)place;
    if (file >= 0)
        sync_file_range(file, 0, 0, SYNC_FILE_RANGE_WRITE);
    return 0;
}

static int finish_writing(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    scoped_fd file = open(path, O_RDONLY | O_CLOEXEC);

    (void)kind, (void)place;
    return file < 0 || (status->st_size > 0 && fsync(file) < 0) ? -1 : 0;
}

/* Otherwise a power cut could leave a result with an empty patch, which no later run would mend. All writes
 * start before the first wait, so that they share one commit of the file system's journal. */
static int sync_folder(const char *folder, struct error *err)
{
    return nftw(folder, start_writing, OPEN_FOLDERS_MAX, FTW_PHYS) < 0 ||
                   nftw(folder, finish_writing, OPEN_FOLDERS_MAX, FTW_PHYS | FTW_DEPTH) < 0
               ? error_set(err, errno, "write %s", folder)
               : 0;
}

/* It goes back to the name that it had. So of two attempts that both would replace it, only one moves
 * anything.
 */
static int set_aside(const struct results *results, const cJSON *task, const cJSON *earlier,
                     struct error *err)
{
    scoped_text folder = task_folder(results, task);
    scoped_text aside = attempt_folder(results, task, json_text(earlier, "attempt"));

    if (rename(folder, aside) < 0 && errno != ENOENT && errno != ENOTEMPTY && errno != EEXIST)
        return error_set(err, errno, "move %s to %s", folder, aside);
    return 0;
}

static int write_result(const char *attempt, cJSON *result, struct error *err)
{
    scoped_text path = path_join(attempt, RESULT_FILE);
    scoped_text line = print_line(result);
    scoped_fd file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    const int written = file < 0 ? -errno : fd_write_all(file, line, strlen(line));

    return written < 0 ? error_set(err, -written, "write %s", path) : 0;
}

int results_commit(const struct results *results, const char *attempt, cJSON *result, struct error *err)
{
    scoped_text folder = task_folder(results, result);

    json_set_text(result, "run", results->run);
    json_set_text(result, "attempt", attempt + strlen(attempt) - ID_LENGTH);
    if (write_result(attempt, result, err) < 0 || sync_folder(attempt, err) < 0)
        return error_result(err);
    for (int tries = 0; rename(attempt, folder) < 0; tries++) {
        scoped_json earlier = NULL;

        if (tries > 1 || (errno != ENOTEMPTY && errno != EEXIST))
            return error_set(err, errno, "move %s to %s", attempt, folder);
        if (results_check_place(results, result, err) < 0 || results_read(results, result, &earlier, err) < 0)
            return error_result(err);
        if (results_settle(results, result, earlier))
            return 0;
        if (set_aside(results, result, earlier, err) < 0)
            return error_result(err);
    }
    return 0;
}
