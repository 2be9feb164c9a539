#include "supervisor/base/recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/file.h"
#include "common/store.h"
#include "common/work.h"
#include "common/write_queue.h"
#include "state/audit_log.h"
#include "state/places.h"

enum {
    SYNC_AFTER_MS = 500,
    KEPT_BYTES_MAX = 16 * 1024 * 1024,
};

static struct {
    char *session;
    struct audit_log *log;
    struct recorder_listener listener;
    struct write_queue *errors;
    struct timer *sync_timer;
    bool is_failing, sync_is_due;
    atomic_int sync_failure;
} recorder;

/* It opens the log anew, because the session does not wait for a routine sync before it closes the log. */
static void sync_log(UNUSED void *context)
{
    scoped_text path = place_session(recorder.session);
    scoped_fd folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    scoped_fd log = openat(folder, AUDIT_FILE, O_RDONLY | O_CLOEXEC);

    recorder.sync_failure = log < 0 || fdatasync(log) < 0 || fsync(folder) < 0 ? errno : 0;
}

static void on_sync_due(UNUSED void *context)
{
    recorder.sync_is_due = false;
    work_start(sync_log, NULL, NULL);
}

void record_sync(void)
{
    disk_queue(sync_log, NULL, NULL);
}

bool record_sync_failed(void)
{
    return recorder.sync_failure != 0;
}

void recorder_name_session(const char *session)
{
    recorder.session = text_copy(session);
}

int recorder_open(struct error *err)
{
    recorder.sync_timer = timer_new(uv_default_loop(), on_sync_due, NULL);
    return audit_log_open(recorder.session, &recorder.log, err);
}

int recorder_protect(const char *signing_key, bool syslog, struct error *err)
{
    return audit_log_protect(recorder.log, signing_key, syslog, err);
}

const char *recorder_session(void)
{
    return recorder.session;
}

void recorder_listen(const struct recorder_listener *listener)
{
    recorder.listener = listener ? *listener : (struct recorder_listener){0};
}

void recorder_close(bool complete)
{
    timer_close(TAKE(recorder.sync_timer));
    audit_log_close(TAKE(recorder.log), complete, true);
}

void record_set_owner(cJSON *fields, const struct environment *environment, const struct call *call)
{
    if (call)
        environment = call->environment;
    json_set_text(fields, "environment", environment ? environment->name : NULL);
    if (call) {
        json_set_text(fields, "call", call->id);
        json_set_text(fields, "agent", call->agent);
        json_set_text(fields, "step", call->step);
    }
}

int record_event(const char *event, const struct environment *environment, const struct call *call,
                 cJSON *fields)
{
    const int sync_failure = recorder.sync_failure;
    scoped_json whole = cJSON_CreateObject();
    scoped_json record = NULL;
    struct error err;

    record_set_owner(whole, environment, call);
    json_move_all(whole, fields);
    cJSON_Delete(fields);

    const int result = sync_failure ? error_set(&err, sync_failure, "sync the audit log")
                                    : audit_log_append(recorder.log, event, whole,
                                                       recorder.listener.on_record ? &record : NULL, &err);

    if (result < 0 && !recorder.is_failing)
        notice("%s; whatever can't be recorded is refused", err.text);
    recorder.is_failing = result < 0;
    if (!recorder.sync_is_due)
        timer_start(recorder.sync_timer, SYNC_AFTER_MS);
    recorder.sync_is_due = true;
    if (record)
        recorder.listener.on_record(recorder.listener.context, record);
    return result;
}

void notice(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    scoped_text text = text_vformat(format, arguments);
    va_end(arguments);

    if (recorder.listener.on_notice) {
        recorder.listener.on_notice(recorder.listener.context, text);
        return;
    }

    scoped_text line = line_for_user(text);

    if (!recorder.errors)
        recorder.errors = write_queue_open(uv_default_loop(), STDERR_FILENO, NULL, NULL);
    write_queue_write(recorder.errors, line, strlen(line));
}

void notices_flush(int patience_ms)
{
    write_queue_close(TAKE(recorder.errors), patience_ms);
}

struct storing {
    char *path;
    cJSON *content;
    const char *consequence;
    int file; /* For disk_keep, in place of those two. */
    struct error err;
    int result;
};

static void write_stored(void *context)
{
    struct storing *storing = context;

    if ((storing->result = store_write(AT_FDCWD, storing->path, storing->content, &storing->err)) < 0)
        unlink(storing->path);
}

static void on_stored(void *context)
{
    struct storing *storing = context;

    if (storing->result < 0)
        notice("warning: %s: %s", storing->consequence, storing->err.text);
    cJSON_Delete(storing->content);
    free(storing->path);
    free(storing);
}

void disk_store(const char *path, cJSON *content, const char *consequence)
{
    struct storing *storing = NEW(struct storing);

    *storing = (struct storing){text_copy(path), content, consequence};
    disk_queue(write_stored, on_stored, storing);
}

static void write_kept(void *context)
{
    struct storing *storing = context;
    scoped_text folder = path_parent(storing->path);
    scoped_fd file = storing->file;
    scoped_buffer bytes = {0};

    if (lseek(file, 0, SEEK_SET) == 0 && fd_read_all(file, KEPT_BYTES_MAX, &bytes) == 0 &&
        folder_make(AT_FDCWD, folder, 0700, &storing->err) == 0)
        file_replace(AT_FDCWD, storing->path, bytes.data, bytes.length, 0600, &storing->err);
}

void disk_keep(const char *path, int file)
{
    struct storing *storing = NEW(struct storing);

    *storing = (struct storing){text_copy(path), .file = file};
    disk_queue(write_kept, on_stored, storing);
}
