#include "state/audit_log.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/fd.h"
#include "common/file.h"
#include "common/journal.h"
#include "state/audit_chain.h"
#include "state/audit_helper.h"
#include "state/audit_redact.h"
#include "state/places.h"

enum {
    LONG_TEXT = 64 * 1024,
};

struct audit_log {
    struct journal journal;
    char *session;
    int folder, helper;
    struct audit_head head;
};

static int sync_to_disk(const struct audit_log *log)
{
    return fdatasync(log->journal.fd) < 0 || fsync(log->folder) < 0 ? errno : 0;
}

/* Shares its parent's memory, so it makes only system calls. */
__attribute__((no_sanitize_address)) static int sync_and_end(void *context)
{
    const int *fds = context;

    syscall(SYS_dup3, fds[0], STDIN_FILENO, 0);
    syscall(SYS_dup3, fds[1], STDOUT_FILENO, 0);
    syscall(SYS_close_range, STDERR_FILENO, ~0U, 0);
    syscall(SYS_chdir, "/");
    syscall(SYS_fdatasync, STDIN_FILENO);
    syscall(SYS_fsync, STDOUT_FILENO);
    return 0;
}

/* A sync takes as long as the whole of a short run, so the last one is left to a child that outlives us. A
 * fork would still add a tenth. */
static void sync_after_exit(struct audit_log *log)
{
    static _Alignas(16) char stack[16 * 1024];
    static int fds[2];
    sigset_t all, before;

    fcntl(log->journal.fd, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
    fds[0] = log->journal.fd;
    fds[1] = log->folder;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    if (clone(sync_and_end, stack + sizeof stack, CLONE_VM | SIGCHLD, fds) < 0)
        sync_to_disk(log);
    sigprocmask(SIG_SETMASK, &before, NULL);
}

static int mark_live(const char *session, struct error *err)
{
    scoped_text marker = place_live_marker(session);
    scoped_text folder = path_parent(marker);

    if (folder_make(AT_FDCWD, folder, 0700, err) < 0)
        return error_result(err);

    scoped_fd fd = open(marker, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);

    return fd < 0 ? error_set(err, errno, "make %s", marker) : 0;
}

static int find_chain_end(struct audit_log *log, struct error *err)
{
    scoped_buffer line = {0};
    scoped_json record = NULL;

    memset(log->head.hash, '0', DIGEST_SIZE - 1);
    if (log->journal.size == 0)
        return 0;
    if (journal_last_line(&log->journal, &line, err) < 0 ||
        json_parse(line.data, line.length, &record, err) < 0)
        return error_wrap(err, "its last record is damaged");
    if (json_integer(record, "v", 0) != AUDIT_VERSION)
        return error_say(err, ENOTSUP, "another version of Postern wrote it");
    digest_hex(line.data, line.length, log->head.hash);
    log->head.records = json_integer(record, "seq", -1) + 1;
    return 0;
}

static void log_free(struct audit_log *log)
{
    journal_close(&log->journal);
    fd_drop(&log->folder);
    fd_drop(&log->helper);
    free(log->session);
    free(log);
}

/* Carrying on would hide that a closed log was cut or changed at its end. */
static int check_against_head(const struct audit_log *log, struct error *err)
{
    struct audit_head closed;

    if (audit_head_read(log->folder, AUDIT_HEAD_FILE, &closed) && closed.records >= log->head.records &&
        !text_equal(closed.hash, log->head.hash))
        return error_say(err, EBADMSG, "it was changed after it was closed; see `postern audit verify`");
    return 0;
}

static int open_files(struct audit_log *log, const char *folder, struct error *err)
{
    if (folder_make(AT_FDCWD, folder, 0700, err) < 0)
        return error_result(err);
    log->folder = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (log->folder < 0)
        return error_set(err, errno, "open %s", folder);
    /* The lock comes before the marker, so that recovery never takes a starting session for a dead one. */
    if (journal_open(log->folder, AUDIT_FILE, &log->journal, err) < 0 || find_chain_end(log, err) < 0 ||
        check_against_head(log, err) < 0)
        return error_result(err);
    return mark_live(log->session, err);
}

int audit_log_open(const char *session, struct audit_log **ret, struct error *err)
{
    scoped_text folder = place_session(session);
    struct audit_log *log = NEW(struct audit_log);

    log->session = text_copy(session);
    log->folder = log->helper = log->journal.fd = -1;
    if (open_files(log, folder, err) < 0) {
        log_free(log);
        return error_wrap(err, "open the audit log of session %s", session);
    }
    *ret = log;
    return 0;
}

int audit_log_protect(struct audit_log *log, const char *signing_key, bool syslog, struct error *err)
{
    if (!signing_key && !syslog)
        return 0;
    log->helper = audit_helper_start(log->session, log->journal.size, signing_key, syslog, err);
    return log->helper < 0 ? log->helper : 0;
}

int64_t audit_log_next_seq(const struct audit_log *log)
{
    return log->head.records;
}

size_t audit_log_torn_bytes(const struct audit_log *log)
{
    return (size_t)log->journal.torn_bytes;
}

static void cut_long_texts(cJSON *value)
{
    if (cJSON_IsString(value) && strlen(value->valuestring) > LONG_TEXT)
        value->valuestring[utf8_valid_length(value->valuestring, LONG_TEXT)] = '\0';
    for (cJSON *child = value->child; child; child = child->next)
        cut_long_texts(child);
}

static cJSON *make_header(const struct audit_log *log, const char *event)
{
    cJSON *record = cJSON_CreateObject();
    char now[TIMESTAMP_SIZE];

    timestamp_format(clock_wall_ms(), now);
    json_set_integer(record, "v", AUDIT_VERSION);
    json_set_integer(record, "seq", log->head.records);
    json_set_text(record, "time", now);
    json_set_text(record, "session", log->session);
    json_set_text(record, "event", event);
    json_set_text(record, "prev", log->head.hash);
    return record;
}

static int write_record(struct audit_log *log, cJSON *record, struct error *err)
{
    scoped_text line = json_print(json_spell_integers(record));

    if (strlen(line) > AUDIT_LINE_MAX) {
        cut_long_texts(record);
        json_set_flag(record, "cut", true);
        free(line);
        line = json_print(record);
    }

    const size_t length = strlen(line);

    if (length > AUDIT_LINE_MAX)
        return error_say(err, EMSGSIZE, "a record is past the limit of 1 MiB");
    if (journal_append(&log->journal, line, length, err) < 0)
        return error_result(err);
    digest_hex(line, length, log->head.hash);
    log->head.records++;
    return 0;
}

int audit_log_append(struct audit_log *log, const char *event, cJSON *fields, cJSON **ret_record,
                     struct error *err)
{
    SCOPED(audit_chain_unlock) struct audit_chain chain = {.lock = -1, .file = -1};
    /* Once the system log has gone, nothing new may begin, but what has happened is still written down. */
    const bool permits = text_ends_with(event, ".start") || text_ends_with(event, ".decision");
    scoped_json record = make_header(log, event);
    const cJSON *field;

    cJSON_ArrayForEach(field, record)
        cJSON_DeleteItemFromObjectCaseSensitive(fields, field->string);

    scoped_json with_secrets = ret_record ? json_copy(record) : NULL;

    if (with_secrets)
        json_set_all(with_secrets, fields);
    audit_redact(fields);
    json_move_all(record, fields);
    if ((log->head.records == 0 && audit_chain_link(&chain, record, err) < 0) ||
        (permits && audit_helper_check(log->helper, err) < 0) || write_record(log, record, err) < 0)
        return error_wrap(err, "write %s to the audit log", event);
    audit_helper_wake(log->helper);
    if (chain.file >= 0 && audit_chain_extend(&chain, record, log->head.hash, err) < 0)
        return error_result(err);
    if (ret_record)
        *ret_record = TAKE(with_secrets);
    return 0;
}

void audit_log_close(struct audit_log *log, bool complete, bool detach)
{
    if (!log)
        return;

    scoped_text marker = place_live_marker(log->session);

    if (log->journal.size == 0) { /* The session never started, so it leaves nothing behind. */
        unlink(marker);
        unlinkat(log->folder, AUDIT_FILE, 0);
    } else {
        if (complete)
            audit_head_write(log->folder, &log->head, marker);
        audit_helper_finish(log->helper, complete ? &log->head : NULL);
        if (detach && getpid() != 1) /* No child outlives PID 1. */
            sync_after_exit(log);
        else
            sync_to_disk(log);
    }
    log_free(log);
}
