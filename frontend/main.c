/* Opens what the front end needs of the user's files, gives up everything else, and then opens the session.
 */
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>

#include "common/confine.h"
#include "common/fd.h"
#include "common/file.h"
#include "common/flags.h"
#include "common/helper.h"
#include "common/listing.h"
#include "common/status.h"
#include "common/write_queue.h"
#include "frontend/acp/acp.h"
#include "frontend/driver/user_files.h"
#include "frontend/front_ends.h"
#include "frontend/supervisor/link.h"
#include "frontend/terminal/editor.h"

enum {
    INPUT_BYTES_MAX = 8 * 1024 * 1024
};

static const char *without_mark(const char *text)
{
    return text_starts_with(text, "\xef\xbb\xbf") ? text + 3 : text;
}

static int read_task(const char *word, char **ret, struct error *err)
{
    scoped_buffer text = {0};
    const int result = text_equal(word, "-") ? fd_read_all(STDIN_FILENO, INPUT_BYTES_MAX, &text) : 0;

    if (result == -EFBIG)
        return error_say(err, EINVAL, "the task is longer than the limit of %d MiB", INPUT_BYTES_MAX >> 20);
    if (result < 0)
        return error_set(err, -result, "read the task");
    if (!text_equal(word, "-"))
        buffer_add(&text, word);

    scoped_text repaired = utf8_repair(buffer_text(&text), text.length);
    const char *task = without_mark(repaired);

    if (task[strspn(task, " \t\r\n")] == '\0')
        return error_say(err, EINVAL, "the task is empty");
    *ret = text_copy(task);
    return 0;
}

static int read_schema(const char *path, cJSON **ret, struct error *err)
{
    scoped_buffer text = {0};

    if (file_read(AT_FDCWD, path, INPUT_BYTES_MAX, &text, err) < 0)
        return error_wrap(err, "--output-schema");

    const char *json = without_mark(buffer_text(&text));

    if (json_parse(json, text.length - (size_t)(json - buffer_text(&text)), ret, err) < 0)
        return error_wrap(err, "--output-schema %s", path);
    return cJSON_IsObject(*ret) ? 0 : error_say(err, EINVAL, "--output-schema %s: not a JSON object", path);
}

/* Whatever the user's shell left open is not marked close-on-exec, as this process's own descriptors are. */
static void close_inherited(void)
{
    scoped_strings names = {0};
    uint64_t fd;

    (void)folder_list(AT_FDCWD, "/proc/self/fd", &names);
    for (size_t i = 0; i < names.count; i++)
        if (text_to_number(names.items[i], INT_MAX, &fd) && fd > HELPER_CHANNEL_FD &&
            fcntl((int)fd, F_GETFD) == 0)
            close((int)fd);
}

/* The terminal's signals reach the supervisor too, which says what they mean. */
static int confine(struct error *err)
{
    static const int ignored[] = {SIGINT, SIGTERM, SIGHUP, SIGTSTP};

    for (size_t i = 0; i < ARRAY_COUNT(ignored); i++)
        signal(ignored[i], SIG_IGN);
    prctl(PR_SET_PDEATHSIG, 0); /* From here on it notices the supervisor's end, and restores the terminal. */
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
        scoped_fd own = shared_copy_for_writing(fd);

        dup2(own, fd);
    }
    close_inherited();
    tzset();
    return confine_to_descriptors(err);
}

static int check_wishes(const cJSON *start, bool converses, struct error *err)
{
    if (json_text(start, "task") ||
        !(json_text(start, "schema_file") || (!converses && !json_flag(start, "resumed"))))
        return 0;
    return error_say(err, EINVAL, "%s; give a TASK, or - to read it from stdin",
                     json_text(start, "schema_file") ? "--output-schema is for a task"
                     : json_flag(start, "json")      ? "--json is for a task"
                                                     : "a conversation needs a terminal");
}

static int run(const cJSON *start)
{
    const char *mode = json_text(start, "mode"), *word = json_text(start, "task");
    const char *schema_file = json_text(start, "schema_file");
    const bool converses = text_equal(mode, "agent") && !word && !json_flag(start, "json") &&
                           isatty(STDIN_FILENO) && isatty(STDOUT_FILENO);
    const struct editor_spec editing = {json_text(start, "home"), json_text(start, "history_file"),
                                        !json_flag(start, "ephemeral")};
    scoped_text task = NULL;
    scoped_json schema = NULL;
    struct editor *editor = NULL;
    struct error err;

    if ((text_equal(mode, "agent") && check_wishes(start, converses, &err) < 0) ||
        (word && read_task(word, &task, &err) < 0) ||
        (schema_file && read_schema(schema_file, &schema, &err) < 0) ||
        user_files_read(start, word || converses || text_equal(mode, "serve"), &err) < 0)
        return command_fail(EXIT_USAGE, &err);
    if (converses && editor_open(&editing, &editor, &err) < 0)
        return command_fail(EXIT_NO, &err);
    if (confine(&err) < 0)
        return command_fail(EXIT_NO, &err);
    supervisor_watch();
    if (text_equal(mode, "acp") && !json_text(start, "relayed"))
        return acp_run_own();
    supervisor_open_session();
    if (text_equal(mode, "acp"))
        return acp_run_relay();
    if (text_equal(mode, "mcp"))
        return mcp_run();

    struct driver *driver = driver_open();
    const int status = text_equal(mode, "serve") ? serve_run(driver)
                       : converses
                           ? conversation_run(driver, editor)
                           : task_run(driver, &(struct assignment){task, schema, json_flag(start, "json")});

    driver_close(driver, status);
    return status;
}

int main(void)
{
    cJSON *start;
    struct error err;

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    return supervisor_receive_start(&start, &err) < 0 ? command_fail(EXIT_USAGE, &err) : run(start);
}
