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

#define RESULT_FILE "result.json"
#define SESSION_ID "2???????[-]??????[-]????????*"

enum {
    DEPTH_MAX = 32,
    RESULT_BYTES_MAX = 1024 * 1024,
};

struct walk {
    struct catalogue *catalogue;
    const char *root;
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
    return log;
}

static struct log_file *add_log(const struct walk *walk, const char *session, const char *path,
                                const char *place)
{
    struct log_file *log = catalogue_add(walk->catalogue, session, text_copy(path));

    log->place = text_copy(place_of(walk, place));
    return log;
}

static bool holds(const char *folder, const char *name)
{
    scoped_text path = path_join(folder, name);

    return access(path, F_OK) == 0;
}

static void add_task(const struct walk *walk, const char *folder)
{
    scoped_text result_path = path_join(folder, RESULT_FILE);
    scoped_text path = path_join(folder, AUDIT_FILE);
    scoped_buffer text = {0};
    scoped_json result = NULL;
    struct error ignored;

    if (file_read(AT_FDCWD, result_path, RESULT_BYTES_MAX, &text, &ignored) == 0)
        (void)json_parse(buffer_text(&text), text.length, &result, &ignored);

    const cJSON *status = json_get(result, "status");
    const char *why = json_text_or(result, "error", result ? NULL : "it left no result");
    struct log_file *log =
        holds(folder, AUDIT_FILE)
            ? add_log(walk, json_text(result, "session"), path, folder)
            : add_absent(walk, folder,
                         text_format("the task has no log%s%s", why ? ": " : "", why ? why : ""));

    log->is_task = true;
    log->task_status = !status                  ? NULL
                       : cJSON_IsString(status) ? text_copy(status->valuestring)
                                                : json_print(status);
}

/* Other programs' files end in .jsonl too. Every record has these keys in its first bytes. */
static bool is_log(const char *path)
{
    scoped_fd fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    char start[4096] = "";

    return read(fd, start, sizeof start - 1) < 0 || (strstr(start, "\"prev\":") && strstr(start, "\"seq\":"));
}

static bool holds_tasks(const char *folder, const struct strings *names)
{
    for (size_t i = 0; i < names->count; i++) {
        scoped_text path = path_join(folder, names->items[i]);

        if (holds(path, RESULT_FILE))
            return true;
    }
    return false;
}

static void visit(const struct walk *walk, const char *folder, bool is_among_tasks, int depth);

static void visit_entries(const struct walk *walk, const char *folder, const struct strings *names, int depth)
{
    /* The rest of a state folder has private homes, where a sandbox can lay a file that looks like a log. */
    const bool is_state = strings_contain(names, "sessions") &&
                          (strings_contain(names, AUDIT_LAST_FILE) || strings_contain(names, "workspaces"));
    const bool is_batch = holds_tasks(folder, names);

    catalogue_add_newest(walk->catalogue, folder);
    for (char **name = names->items; name && *name; name++) {
        scoped_text path = path_join(folder, *name);
        struct stat status;

        if ((is_state && !text_equal(*name, "sessions")) || (is_batch && **name == '.'))
            continue;
        if (lstat(path, &status) < 0)
            add_absent(walk, path, text_format("it can't be read: %s", strerror(errno)));
        else if (S_ISLNK(status.st_mode))
            tell_user("warning: %s is a link, so it is left out", path);
        else if (S_ISDIR(status.st_mode))
            visit(walk, path, is_batch, depth + 1);
        else if (S_ISREG(status.st_mode) && text_ends_with(*name, ".jsonl") && is_log(path))
            add_log(walk, NULL, path, path);
    }
}

static void visit(const struct walk *walk, const char *folder, bool is_among_tasks, int depth)
{
    scoped_strings names = {0};
    scoped_text path = path_join(folder, AUDIT_FILE);
    const int result = depth > DEPTH_MAX ? -ELOOP : folder_list(AT_FDCWD, folder, &names);
    const bool has_id = fnmatch(SESSION_ID, path_name(folder), 0) == 0;
    const size_t before = walk->catalogue->count;
    const bool has_log = strings_contain(&names, AUDIT_FILE);

    if (result < 0)
        add_absent(walk, folder, text_format("it can't be read: %s", strerror(-result)));
    else if ((is_among_tasks && has_log) ||
             (strings_contain(&names, RESULT_FILE) && !holds_tasks(folder, &names)))
        add_task(walk, folder);
    else if (has_id || has_log || strings_contain(&names, AUDIT_HEAD_FILE))
        add_log(walk, has_id ? path_name(folder) : NULL, path, folder);
    else
        visit_entries(walk, folder, &names, depth);
    if (is_among_tasks && walk->catalogue->count == before)
        add_task(walk, folder);
}

int catalogue_add_collected(struct catalogue *catalogue, const char *folder, struct error *err)
{
    visit(&(struct walk){catalogue, folder}, folder, false, 0);
    return catalogue->count ? 0 : error_say(err, ENOENT, "there is no audit log in %s", folder);
}
