#include "workspace/broker/broker.h"

#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "common/activity.h"
#include "common/clock.h"
#include "common/listing.h"
#include "common/message.h"
#include "workspace/broker/serve.h"
#include "workspace/files/paths.h"
#include "workspace/process/channel.h"
#include "workspace/process/confine.h"
#include "workspace/store/pipes.h"
#include "workspace/undo/recover.h"
#include "workspace/write/report.h"

enum {
    SETTLE_MS = 20, /* This long after a write, closed private versions are judged. */
    PAUSE_MS = 500, /* This long after that, the journal gets a checkpoint. */
    TRIES_MAX = 20,
};

struct broker {
    struct store store;
    struct server server;
    cJSON *setup;
    size_t setup_read;
    struct message_reader reader;
    struct activity *activity;
    bool has_store; /* Without one, the call writes nothing through the broker. */
    bool has_supervisor, has_ended;
    struct seccomp_notif *waiting; /* The calls that open a FIFO with no reader. */
    size_t waiting_count;
};

/* ---- Notifications */

static int lock_all(struct broker *broker)
{
    const int result = store_lock_all(&broker->store);

    table_forget(&broker->server.writer.table);
    return result;
}

static void settle(struct broker *broker)
{
    if (broker->server.writer.pending && lock_all(broker) == 0) {
        writer_settle(&broker->server.writer, false);
        store_unlock(&broker->store);
    }
}

static void serve_write(struct broker *broker, const struct seccomp_notif *notification)
{
    static struct request request;
    int result = request_read(notification, &request);

    if (!reply_is_awaited(notification->id))
        result = -ESRCH;
    settle(broker);
    /* The host may replace a file at the moment that a private version is laid over it. */
    for (int tries = 0; tries == 0 ? result == 0 : result == -ESTALE && tries < TRIES_MAX; tries++)
        result = serve_request(&broker->server, &request);
    pointer_drop(&request.value);
    if (result == REPLY_LATER)
        *ARRAY_APPEND(broker->waiting, broker->waiting_count) = *notification;
    else if (result >= 0 && request.operation == OP_OPEN)
        reply_with_descriptor(notification, result, request.flags);
    else
        reply(notification->id, result);
}

/* Returns whether it was a write. */
static bool serve(struct broker *broker, const struct seccomp_notif *notification)
{
    const enum activity_answer answer = activity_note(broker->activity, ".", notification);

    broker->activity->unlisted += answer == ACTIVITY_UNREADABLE;
    if (answer != ACTIVITY_OTHER_CALL) {
        reply(notification->id, answer == ACTIVITY_REFUSE ? -EPERM : REPLY_CONTINUE);
        return false;
    }
    if (sockets_serve(&broker->server.sockets, notification))
        return false;
    serve_write(broker, notification);
    return true;
}

static void retry_waiting(struct broker *broker)
{
    struct seccomp_notif *waiting = TAKE(broker->waiting);
    const size_t count = broker->waiting_count;

    broker->waiting_count = 0;
    for (size_t i = 0; i < count; i++)
        serve_write(broker, &waiting[i]);
    free(waiting);
    sockets_retry(&broker->server.sockets);
}

static void serve_pending(struct broker *broker, const char *hex)
{
    struct seccomp_notif notification;
    struct f_owner_ex caller = {0};

    if (strlen(hex) != 2 * sizeof notification)
        return;
    for (size_t i = 0; i < sizeof notification; i++)
        ((unsigned char *)&notification)[i] =
            (unsigned char)strtoul((char[]){hex[2 * i], hex[2 * i + 1], '\0'}, NULL, 16);
    fcntl(BROKER_LISTENER_FD, F_GETOWN_EX, &caller);
    notification.pid = (unsigned)caller.pid;
    serve(broker, &notification);
}

/* ---- The loop */

/* The file gains a line for each change of the rules, and the last whole one holds. */
static int read_setup(struct broker *broker, cJSON **ret, struct error *err)
{
    scoped_buffer text = {0};

    for (ssize_t length = 1; length > 0; buffer_commit(&text, (size_t)length))
        if ((length = pread(BROKER_SETUP_FD, buffer_reserve(&text, PIPE_BUF), PIPE_BUF,
                            (off_t)(broker->setup_read + text.length))) < 0)
            return error_set(err, errno, "read the call's rules");

    const char *end = memrchr(buffer_text(&text), '\n', text.length);

    if (!end)
        return 0;

    const char *before = memrchr(text.data, '\n', (size_t)(end - text.data)),
               *line = before ? before + 1 : text.data;

    broker->setup_read += (size_t)(end - text.data) + 1;
    return json_parse(line, (size_t)(end - line), ret, err);
}

static int load_new_rules(struct broker *broker, struct error *err)
{
    scoped_json setup = NULL;

    if (read_setup(broker, &setup, err) < 0)
        return error_result(err);
    return setup ? writer_load_rules(&broker->server.writer, json_get(setup, "rules"), err) : 0;
}

/* Without a supervisor the call is being ended, and the listener says when it has. */
static int read_supervisor(struct broker *broker, struct error *err)
{
    for (;;) {
        scoped_message message = {0};
        const int heard = message_receive(&broker->reader, BROKER_CHANNEL_FD, 0, &message, err);

        if (heard < 0) {
            broker->has_supervisor = heard == -ETIMEDOUT;
            return 0;
        }
        broker->has_ended |= text_equal(message.type, "end");
        if (text_equal(message.type, "rules") && load_new_rules(broker, err) < 0)
            return error_result(err);
    }
}

/* Returns how long to wait for the next notification. */
static int use_pause(struct broker *broker, int waited_ms)
{
    if (!broker->has_store)
        return -1;
    if (waited_ms < PAUSE_MS) {
        settle(broker);
        return PAUSE_MS;
    }
    map_free(&broker->server.umasks, free);
    if (lock_all(broker) == 0)
        writer_checkpoint(&broker->server.writer);
    store_unlock(&broker->store);
    return -1;
}

static int run(struct broker *broker, struct error *err)
{
    const struct sockets *sockets = &broker->server.sockets;
    uint64_t since_ms = clock_steady_ms(); /* The last write, or the last use of a pause. */

    for (int wait_ms = SETTLE_MS; !broker->has_ended;) {
        const size_t count = 2 + sockets->blocked_count;
        SCOPED(pointer_drop) struct pollfd *waits = must_allocate(count, sizeof *waits);
        const bool is_retrying = broker->waiting_count || sockets->blocked_count;
        struct seccomp_notif notification = {0};

        waits[0] = (struct pollfd){BROKER_LISTENER_FD, POLLIN};
        waits[1] = (struct pollfd){broker->has_supervisor ? BROKER_CHANNEL_FD : -1, POLLIN};

        const int ready = poll(waits, count, is_retrying ? sockets_list_waits(sockets, waits + 2) : wait_ms);

        if (ready < 0 && errno != EINTR)
            return error_set(err, errno, "wait for the call");
        if (wait_ms >= 0 && clock_steady_ms() - since_ms >= (uint64_t)wait_ms) {
            wait_ms = use_pause(broker, wait_ms);
            since_ms = clock_steady_ms();
        }
        if (waits[1].revents && read_supervisor(broker, err) < 0)
            return error_result(err);
        retry_waiting(broker);
        if (waits[0].revents & POLLIN &&
            ioctl(BROKER_LISTENER_FD, SECCOMP_IOCTL_NOTIF_RECV, &notification) == 0 &&
            serve(broker, &notification)) {
            wait_ms = broker->server.writer.pending ? SETTLE_MS : PAUSE_MS;
            since_ms = clock_steady_ms();
        }
        broker->has_ended |= waits[0].revents & POLLHUP;
    }
    return 0;
}

/* ---- The start and the end */

static void add_areas(struct broker *broker, int count, char **words)
{
    int fd = BROKER_FIRST_ROOT_FD;

    for (int i = 0; i < count; i++) {
        const struct area area = {(enum area_kind)words[i][0], words[i] + 1, strlen(words[i] + 1)};
        struct stamp seen;

        if (area.kind == AREA_SOCKETS) {
            sockets_open_mount(&broker->server.sockets, area.path);
            continue;
        }
        *ARRAY_APPEND(broker->server.areas, broker->server.area_count) = area;
        if (area.kind != AREA_ROOT)
            continue;

        const bool can_link = fcntl(fd + ROOT_LINK_FD, F_GETFD) >= 0;

        stamp_take(AT_FDCWD, area.path, &seen);
        roots_add(&broker->store.roots, area.path, fd + ROOT_HOST_FD, can_link ? fd + ROOT_LINK_FD : -1,
                  can_link ? fd + ROOT_UNDO_FD : -1)
            ->mount = seen.mount;
        fd += ROOT_FD_COUNT;
    }
}

static int open_broker(struct broker *broker, int count, char **words, struct error *err)
{
    if (fchdir(BROKER_PROC_FD) < 0)
        return error_set(err, errno, "enter /proc");
    if (!(broker->activity = activity_map(BROKER_ACTIVITY_FD)))
        return error_set(err, errno, "map the call's record");
    broker->has_store = fcntl(BROKER_STORE_FD, F_GETFD) >= 0;
    add_areas(broker, count, words);
    /* Taking turns on the caller's processor saves waking another. */
    ioctl(BROKER_LISTENER_FD, NOTIF_SET_FLAGS, NOTIF_SYNC_WAKE_UP);
    return confine_broker(err);
}

static int open_store(struct broker *broker, struct error *err)
{
    if (read_setup(broker, &broker->setup, err) < 0 ||
        store_open(&broker->store, BROKER_STORE_FD, BROKER_SHARED_FD, err) < 0)
        return error_result(err);
    broker->store.limit = (uint64_t)json_integer(broker->setup, "undo_mb", 0) << 20;
    writer_init(&broker->server.writer, &broker->store, "call", json_text_or(broker->setup, "session", ""),
                json_text(broker->setup, "call"));
    broker->server.writer.mounts = BROKER_MOUNTS_FD;
    broker->server.umask = S_IWGRP | S_IWOTH;
    broker->has_supervisor = true;
    umask(broker->server.umask);
    return writer_load_rules(&broker->server.writer, json_get(broker->setup, "rules"), err);
}

/* Adds the journals of this session whose broker has died, which have not been reported yet. */
static int begin(struct broker *broker, struct strings *orphans, struct error *err)
{
    struct writer *writer = &broker->server.writer;
    scoped_strings open = {0};
    int result = lock_all(broker);

    folder_list(broker->store.folder, STORE_OPEN, &open);
    for (size_t i = 0; i < open.count; i++)
        if (text_equal(journal_session(open.items[i]), writer->session) &&
            journal_is_orphaned(broker->store.folder, open.items[i]))
            strings_add(orphans, open.items[i]);
    if (result < 0)
        return error_set(err, -result, "lock the workspace");
    if (open.count == 0 || (result = recover_journals(&broker->store, err)) == 0)
        result = writer_show_quarantine(writer, err);
    store_reserve_space(&broker->store);
    store_unlock(&broker->store);
    return result;
}

static void finish(struct broker *broker, const struct strings *orphans)
{
    struct writer *writer = &broker->server.writer;
    const int locked = lock_all(broker);
    const int finished = locked < 0 ? locked : writer_finish(writer);

    store_unlock(&broker->store);
    if (finished < 0) {
        scoped_text message = text_format("the undo journal could not be finished: %s", strerror(-finished));

        tell_event("file.warning", NULL, message);
    }
    for (size_t i = 0; i < orphans->count; i++)
        report_journal(writer, orphans->items[i]);
    if (writer->recorder.name) {
        report_journal(writer, writer->recorder.name);
        store_reserve_space(&broker->store);
        store_prune(&broker->store, writer->recorder.bytes);
    }
    report_hidden(writer);
    tell_supervisor(json_typed("done"));
    recorder_sync(&writer->recorder);
    pipes_sweep(&broker->store);
}

int broker_main(int argc, char **argv)
{
    static struct broker broker;
    scoped_strings orphans = {0};
    struct error err;
    int result = open_broker(&broker, argc - 2, argv + 2, &err);

    broker.has_ended = text_equal(argv[1], BROKER_RECOVER);
    if (broker.has_ended)
        tell_event("file.warning", NULL,
                   "the write broker died, which ends its call; `postern undo` still works");
    if (result == 0 && broker.has_store && (result = open_store(&broker, &err)) == 0)
        result = begin(&broker, &orphans, &err);
    if (result == 0) {
        serve_pending(&broker, argv[1]);
        result = run(&broker, &err);
    }
    if (result < 0) {
        (void)error_wrap(&err, "the write broker failed");
        tell_event("file.warning", NULL, err.text);
        return 1;
    }
    if (broker.has_store)
        finish(&broker, &orphans);
    return 0;
}
