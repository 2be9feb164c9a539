#include "batch/logs.h"

#include <dirent.h>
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

static bool take_workspace(const cJSON *record, void *ret_workspace)
{
    if (!text_equal(json_text(record, "event"), "session.start"))
        return true;
    *(char **)ret_workspace = text_copy(json_text(record, "workspace"));
    return false;
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void log_find_sessions(const char *workspace, const char *mark, struct strings *into)
{
    scoped_text path = place_session("");
    scoped_strings later = {0};
    DIR *folder = opendir(path);

    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (strcmp(entry->d_name, mark) > 0)
            strings_add(&later, entry->d_name);
    closedir(folder);
    if (later.count > 0)
        qsort(later.items, later.count, sizeof(char *), compare_texts);
    for (size_t i = 0; i < later.count; i++) {
        scoped_text found = NULL;

        (void)each_record(later.items[i], take_workspace, &found, &(struct error){0});
        if (text_equal(found, workspace))
            strings_add(into, later.items[i]);
    }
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
