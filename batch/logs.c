#include "batch/logs.h"

#include <errno.h>
#include <string.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "batch/child.h"
#include "common/fd.h"
#include "common/file.h"
#include "common/line_reader.h"
#include "common/listing.h"
#include "common/status.h"
#include "state/audit_chain.h"
#include "state/audit_log.h"
#include "state/places.h"

enum {
    REFUSED_HOSTS_MAX = 10,
    COPY_BYTES = 1024 * 1024 * 1024,
};

/* Hands each record to `visit`, for as long as that returns true. */
static int each_record(const char *session, bool (*visit)(const cJSON *record, void *context), void *context,
                       struct error *err)
{
    scoped_text path = place_audit_log(session);
    scoped_fd log = open(path, O_RDONLY | O_CLOEXEC);
    SCOPED(line_reader_free) struct line_reader reader = {.fd = log, .limit = AUDIT_LINE_MAX};
    size_t length;
    char *line;
    int result;

    if (log < 0)
        return error_set(err, errno, "open %s", path);
    while ((result = line_reader_next(&reader, &line, &length, err)) > 0) {
        scoped_json record = NULL;

        if (json_parse(line, length, &record, err) < 0)
            return error_wrap(err, "read %s", path);
        if (!visit(record, context))
            return 0;
    }
    return result;
}

int log_mark(char **ret, struct error *err)
{
    SCOPED(audit_chain_unlock) struct audit_chain chain = {.lock = -1, .file = -1};
    scoped_json next = cJSON_CreateObject();

    if (audit_chain_link(&chain, next, err) < 0)
        return error_wrap(err, "find its logs");
    *ret = text_copy(json_text(json_get(next, "previous"), "session"));
    return 0;
}

struct opening {
    bool was_read;
    char *previous, *workspace;
};

static void opening_free(struct opening *opening)
{
    free(opening->previous);
    free(opening->workspace);
}

static bool take_opening(const cJSON *record, void *context)
{
    struct opening *opening = context;

    if (!opening->was_read)
        opening->previous = text_copy(json_text(json_get(record, "previous"), "session"));
    opening->was_read = true;
    if (!text_equal(json_text(record, "event"), "session.start"))
        return true;
    opening->workspace = text_copy(json_text(record, "workspace"));
    return false;
}

/* Each log names the one before it. Listing the folder instead would take longer with every task. */
int log_find_sessions(const char *workspace, const char *mark, struct strings *into, struct error *err)
{
    scoped_strings seen = {0}, found = {0};
    scoped_text session = NULL;

    if (log_mark(&session, err) < 0)
        return error_result(err);
    while (session && !text_equal(session, mark) && !strings_contain(&seen, session)) {
        SCOPED(opening_free) struct opening opening = {0};

        if (each_record(session, take_opening, &opening, err) < 0)
            return error_wrap(err, "find its logs");
        if (text_equal(opening.workspace, workspace))
            strings_add(&found, session);
        strings_add_owned(&seen, session);
        session = TAKE(opening.previous);
    }
    if (mark ? !text_equal(session, mark) : session || seen.count == 0)
        return error_say(err, EBADMSG,
                         "find its logs: %s/" AUDIT_LAST_FILE
                         " or a log that it leads to was removed or damaged meanwhile",
                         place_state());
    for (size_t i = found.count; i-- > 0;)
        strings_add(into, found.items[i]);
    return 0;
}

static bool add_to_summary(const cJSON *record, void *context)
{
    struct log_summary *summary = context;
    const char *event = json_text(record, "event"), *host = json_text(record, "host");

    summary->has_quarantined |= text_equal(event, "file.quarantine");
    summary->has_changes |= text_equal(event, "file.changes") || text_equal(event, "file.warning");
    if (text_equal(event, "call.end") && text_equal(json_text(record, "tool"), "run"))
        summary->timed_out = json_get(record, "limit") && json_integer(record, "status", 0) == EXIT_TIMED_OUT;
    if (text_equal(event, "net.decision") && text_equal(json_text(record, "decision"), "deny") && host &&
        summary->refused.count < REFUSED_HOSTS_MAX && !strings_contain(&summary->refused, host))
        strings_add(&summary->refused, host);
    return true;
}

int log_summarise(const char *session, struct log_summary *into, struct error *err)
{
    return each_record(session, add_to_summary, into, err);
}

static int copy_file(const char *from_folder, const char *to_folder, const char *name, struct error *err)
{
    scoped_text from_path = path_join(from_folder, name);
    scoped_text to_path = path_join(to_folder, name);
    scoped_fd from = open(from_path, O_RDONLY | O_CLOEXEC);
    scoped_fd to = from < 0 ? -1 : open(to_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    ssize_t copied = to < 0 ? -1 : 1;

    while (copied > 0)
        copied = sendfile(to, from, NULL, COPY_BYTES);
    return copied < 0 ? error_set(err, errno, "copy %s to %s", from_path, to_folder) : 0;
}

int log_copy(const char *session, const char *folder, struct error *err)
{
    scoped_text marker = place_live_marker(session);
    scoped_text source = place_session(session);
    scoped_strings names = {0};

    if ((access(marker, F_OK) == 0 && child_run_quietly((const char *const[]){"--recover", NULL}, err) < 0) ||
        folder_make(AT_FDCWD, folder, 0777, err) < 0)
        return error_result(err);

    const int listed = folder_list(AT_FDCWD, source, &names);

    if (listed < 0)
        return error_set(err, -listed, "list %s", source);
    for (size_t i = 0; i < names.count; i++)
        if (text_starts_with(names.items[i], "audit.") && copy_file(source, folder, names.items[i], err) < 0)
            return error_result(err);
    return 0;
}
