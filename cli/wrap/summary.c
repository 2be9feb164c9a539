/* What a wrapped agent changed, and how to take it back. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cli/changes/job.h"
#include "cli/wrap/wrap.h"
#include "common/fd.h"
#include "common/status.h"

enum {
    ROWS_MAX = 12,
    LIST_BYTES_MAX = 256 * 1024 * 1024,
};

/* The review prints its list, so it is given a file in memory for its output. */
static bool read_list(const char *session, struct buffer *into)
{
    scoped_fd list = memfd_create("changes", MFD_CLOEXEC);
    scoped_json fields = cJSON_CreateObject();
    struct job_outcome outcome = {0};

    if (list < 0 || dup2(list, STDOUT_FILENO) < 0)
        return false;
    json_set_flag(fields, "json", true);
    review_run_for_session("list", session, fields, &outcome);
    return outcome.status == 0 && lseek(list, 0, SEEK_SET) == 0 &&
           fd_read_all(list, LIST_BYTES_MAX, into) == 0;
}

static bool is_gits(const char *path)
{
    return text_starts_with(path, ".git/") || strstr(path, "/.git/");
}

int command_wrap_summary(int argc, char **argv)
{
    scoped_buffer lines = {0};
    size_t count = 0, in_git = 0;
    uint64_t status = 0;

    if (argc != 4 || !text_to_number(argv[2], 255, &status))
        return EXIT_USAGE;
    if (!read_list(argv[1], &lines)) {
        tell_user("to see what the agent changed: postern changes list %s", argv[1]);
        return (int)status;
    }
    for (char *rest = lines.data, *line; (line = strsep(&rest, "\n")) && *line;) {
        scoped_json row = NULL;

        (void)json_parse(line, strlen(line), &row, &(struct error){0});
        if (is_gits(json_text_or(row, "path", "")))
            in_git++;
        else if (++count <= ROWS_MAX)
            tell_user("%-11s %s", json_text_or(row, "change", ""), json_text_or(row, "path", ""));
    }
    if (count > ROWS_MAX)
        tell_user("and %zu more", count - ROWS_MAX);
    if (in_git > 0)
        tell_user("%-11s %zu of git's own files", "changed", in_git);
    if (count + in_git == 0)
        tell_user("the agent changed no files");
    else
        tell_user("to look: postern changes diff %s", argv[1]);
    if (count + in_git > 0 && !text_equal(argv[3], "staged")) /* That session has said how to apply them. */
        tell_user("to put it all back: postern undo %s", argv[1]);
    return (int)status;
}
