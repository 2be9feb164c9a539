/* Finding the logs below a folder: copies of sessions' folders, files named *.jsonl, and a batch's results.
 */
#include <errno.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/audit/check/catalogue.h"
#include "common/fd.h"
#include "common/file.h"
#include "common/listing.h"
#include "state/audit_chain.h"
#include "state/audit_head.h"
#include "state/audit_log.h"

#define BATCH_FILE "batch.json"
#define ATTEMPTS_FOLDER ".attempts"
#define RESULT_FILE "result.json"
#define SESSION_ID "2???????[-]??????[-]????????*"

enum {
    DEPTH_MAX = 32,
    JSON_BYTES_MAX = 64 * 1024 * 1024,
};

struct walk {
    struct catalogue *catalogue;
    const char *root;
    int depth;
    bool is_in_batch;
    const char *task_folder;
    const cJSON *result;
};

static const char *place_of(const struct walk *walk, const char *path)
{
    const char *below = path_below(path, walk->root);

    return below && *below ? below : path_name(path);
}

static struct log_file *add_absent(const struct walk *walk, const char *path, char *why)
{
    struct log_file *log = catalogue_add(walk->catalogue, place_of(walk, path), NULL);

    log->place = text_copy(log->session);
    log->absence = why;
    log->is_task = walk->is_in_batch;
    return log;
}

static struct log_file *add_log(const struct walk *walk, const char *session, const char *path,
                                const char *place)
{
    struct log_file *log = catalogue_add(walk->catalogue, session, text_copy(path));

    log->place = text_copy(place_of(walk, place));
    log->is_task = walk->is_in_batch;
    return log;
}

static cJSON *read_json(const char *folder, const char *name)
{
    scoped_text path = path_join(folder, name);
    scoped_buffer text = {0};
    cJSON *value = NULL;
    struct error ignored;

    if (file_read(AT_FDCWD, path, JSON_BYTES_MAX, &text, &ignored) == 0)
        (void)json_parse(buffer_text(&text), text.length, &value, &ignored);
    return value;
}

/* Other programs' files end in .jsonl too. Every record has these keys in its first bytes. */
static bool is_log(const char *path)
{
    scoped_fd fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    char start[4096] = "";

    return read(fd, start, sizeof start - 1) < 0 || (strstr(start, "\"prev\":") && strstr(start, "\"seq\":"));
}

static void visit(struct walk walk, const char *path);

static void visit_child(struct walk walk, const char *folder, const char *name)
{
    scoped_text path = path_join(folder, name);

    walk.depth++;
    visit(walk, path);
}

/* Its own log lies beside its result, and those of the sessions that prepared it in folders below. */
static void visit_task(struct walk walk, const char *folder)
{
    scoped_json result = read_json(folder, RESULT_FILE);
    scoped_text path = path_join(folder, AUDIT_FILE);
    const size_t before = walk.catalogue->count;
    const bool has_log = access(path, F_OK) == 0;
    const char *why = json_text_or(result, "error", result ? NULL : "it left no result");

    walk.task_folder = folder;
    walk.result = result;
    walk.is_in_batch = true;
    visit(walk, folder);
    if (walk.catalogue->count == before || (!has_log && json_text(result, "session")))
        add_absent(&walk, folder, text_format("the task has no log%s%s", why ? ": " : "", why ? why : ""));
}

/* A batch's folder may lie on a volume that holds other things too. */
static void visit_batch(struct walk walk, const char *folder)
{
    scoped_json batch = read_json(folder, BATCH_FILE);
    scoped_strings tasks = {0};

    json_get_strings(batch, "tasks", &tasks);
    if (json_integer(batch, "version", 0) != 1)
        add_absent(&walk, folder, text_copy("its " BATCH_FILE " is damaged, or of a later version"));
    walk.is_in_batch = true;
    for (char **name = tasks.items; name && *name; name++) {
        scoped_text path = path_join(folder, *name);

        if (**name && **name != '.' && !strchr(*name, '/'))
            visit_task(walk, path);
    }
    visit_child(walk, folder, ATTEMPTS_FOLDER);
}

static void visit_folder(struct walk walk, const char *folder, const struct strings *names)
{
    scoped_text path = path_join(folder, AUDIT_FILE);
    const bool has_id = !walk.is_in_batch && fnmatch(SESSION_ID, path_name(folder), 0) == 0;
    const bool has_log =
        has_id || strings_contain(names, AUDIT_FILE) || strings_contain(names, AUDIT_HEAD_FILE);
    const cJSON *result = text_equal(folder, walk.task_folder) ? walk.result : NULL;

    if (has_log)
        add_log(&walk, has_id ? path_name(folder) : json_text(result, "session"), path, folder)->outcome =
            text_copy(json_text(result, "outcome"));
    catalogue_add_newest(walk.catalogue, folder);
    /* The rest of a state folder or a session's has what sandboxes wrote, which may look like a log. */
    if (strings_contain(names, "sessions") &&
        (strings_contain(names, AUDIT_LAST_FILE) || strings_contain(names, "workspaces")))
        visit_child(walk, folder, "sessions");
    else if (!has_log || walk.is_in_batch)
        for (char **name = names->items; name && *name; name++)
            if (!text_equal(*name, AUDIT_FILE))
                visit_child(walk, folder, *name);
}

static void visit(struct walk walk, const char *path)
{
    scoped_strings names = {0};
    struct stat status = {0};
    int result = lstat(path, &status) < 0 ? -errno : 0;

    if (S_ISDIR(status.st_mode))
        result = walk.depth > DEPTH_MAX ? -ELOOP : folder_list(AT_FDCWD, path, &names);
    if (result < 0 && result != -ENOENT)
        add_absent(&walk, path, text_format("it can't be read: %s", strerror(-result)));
    else if (S_ISLNK(status.st_mode))
        tell_user("warning: %s is a link, so it is left out", path);
    else if (S_ISREG(status.st_mode) && text_ends_with(path, ".jsonl") && !walk.is_in_batch && is_log(path))
        add_log(&walk, NULL, path, path);
    else if (!walk.is_in_batch && strings_contain(&names, BATCH_FILE))
        visit_batch(walk, path);
    else if (!walk.is_in_batch && strings_contain(&names, RESULT_FILE))
        visit_task(walk, path);
    else if (S_ISDIR(status.st_mode))
        visit_folder(walk, path, &names);
}

int catalogue_add_collected(struct catalogue *catalogue, const char *folder, struct error *err)
{
    visit((struct walk){catalogue, folder}, folder);
    return catalogue->count ? 0 : error_say(err, ENOENT, "there is no audit log in %s", folder);
}
