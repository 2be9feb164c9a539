/* postern-audit: copies one log's records to the system log as they are written, and signs the log at its
 * end. state/audit_helper.h has its messages. It parses no record.
 *
 * The signature file is one line, {v, session, records, head}, followed by ssh-keygen's signature of that
 * line.
 */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "cli/audit/protect/keygen.h"
#include "cli/audit/protect/system_log.h"
#include "common/fd.h"
#include "common/file.h"
#include "common/helper.h"
#include "common/line_reader.h"
#include "state/audit_log.h"
#include "state/places.h"

struct job {
    cJSON *settings;
    struct line_reader requests, records;
    int system_log;
};

static int sign(const struct job *job, const char *text, struct buffer *into, struct error *err)
{
    const char *key = json_text(job->settings, "signing_key");

    buffer_add(into, text);
    if (keygen_sign(key, text, into, err) < 0)
        return error_wrap(
            err, "audit.signing_key %s can't sign; it must have no passphrase, or be in ssh-agent", key);
    return 0;
}

static int begin(struct job *job, struct error *err)
{
    scoped_text path = place_audit_log(json_text_or(job->settings, "session", ""));
    scoped_buffer trial = {0};

    if (json_text(job->settings, "signing_key") && sign(job, "a trial\n", &trial, err) < 0)
        return error_result(err);
    if (!json_flag(job->settings, "syslog"))
        return 0;
    job->records.fd = open(path, O_RDONLY | O_CLOEXEC);
    if (job->records.fd < 0 || lseek(job->records.fd, json_integer(job->settings, "offset", 0), SEEK_SET) < 0)
        return error_set(err, errno, "open %s", path);
    job->system_log = system_log_open(err);
    return job->system_log < 0 ? job->system_log : 0;
}

static int copy_records(struct job *job, struct error *err)
{
    char *line;
    size_t length;
    int result = 0;

    while (job->records.fd >= 0 && (result = line_reader_next(&job->records, &line, &length, err)) > 0)
        if (system_log_send(&job->system_log, line, length, err) < 0)
            return error_result(err);
    return result;
}

/* The head is the writer's own, so what was changed in the file meanwhile is not signed. */
static int finish(const struct job *job, const cJSON *head, struct error *err)
{
    const char *session = json_text_or(job->settings, "session", "");
    scoped_text folder = place_session(session);
    scoped_text path = path_join(folder, AUDIT_SIGNATURE_FILE);
    scoped_json statement = cJSON_CreateObject();
    scoped_buffer file = {0};

    if (!json_text(job->settings, "signing_key") || !json_text(head, "head"))
        return 0;
    json_set_integer(statement, "v", AUDIT_VERSION);
    json_set_text(statement, "session", session);
    json_set_all(statement, head);

    scoped_text printed = json_print(statement);
    scoped_text line = text_format("%s\n", printed);

    if (sign(job, line, &file, err) < 0)
        return error_result(err);
    return file_replace(AT_FDCWD, path, file.data, file.length, 0600, err);
}

/* If the writer is killed, what it wrote is still copied. */
static int serve(struct job *job, struct error *err)
{
    char *line;
    size_t length;

    while (line_reader_next(&job->requests, &line, &length, err) > 0) {
        scoped_json request = NULL;

        if (copy_records(job, err) < 0 || (length > 0 && json_parse(line, length, &request, err) < 0))
            return error_result(err);
        if (!request)
            continue;
        if (!job->settings)
            job->settings = TAKE(request);
        if ((request ? finish(job, request, err) : begin(job, err)) < 0)
            return error_result(err);
        (void)send(HELPER_CHANNEL_FD, "\n", 1, MSG_NOSIGNAL);
    }
    return copy_records(job, err);
}

int main(void)
{
    static struct job job = {.requests = {.fd = HELPER_CHANNEL_FD, .limit = AUDIT_LINE_MAX},
                             .records = {.fd = -1, .limit = AUDIT_LINE_MAX}};
    struct error err;

    if (places_init(&err) == 0 && serve(&job, &err) == 0)
        return 0;
    (void)send(HELPER_CHANNEL_FD, err.text, strlen(err.text), MSG_NOSIGNAL);
    return 1;
}
