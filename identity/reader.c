#include "identity/reader.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/confine.h"
#include "common/fd.h"
#include "common/git_push.h"
#include "common/helper.h"
#include "common/message.h"
#include "identity/frame.h"
#include "identity/object.h"

enum {
    REQUEST_BYTES_MAX = 8192,
    EVIDENCE_BYTES_MAX = 128 * 1024 * 1024, /* Past this, a push counts as forced. */
};

struct reader {
    int connection, parent, program;
    struct message_reader replies;
    struct buffer frame;
    struct buffer held; /* Input that the program has not been given yet. */
};

static int ask_parent(struct reader *reader, const cJSON *body, struct error *err)
{
    scoped_message reply = {0};

    if (message_send(reader->parent, body, NULL, 0, err) < 0 ||
        message_receive(&reader->replies, reader->parent, -1, &reply, err) < 0)
        return error_result(err);
    if (reply.fd_count)
        reader->program = fd_take(&reply.fds[0]);
    return 0;
}

static int read_signing(struct reader *reader, cJSON *request, struct error *err)
{
    while (frame_receive(reader->connection, &reader->frame) == FRAME_DATA && reader->frame.length) {
        buffer_append(&reader->held, reader->frame.data, reader->frame.length);
        if (reader->held.length > FRAME_BYTES_MAX)
            return error_say(err, EFBIG, "what is to be signed is past the limit of 16 MiB");
    }

    scoped_text subject = object_subject(buffer_text(&reader->held), reader->held.length);

    if (!subject)
        return error_say(err, EINVAL, "your key signs only git's commits and tags, and this is neither");
    json_set_text(request, "subject", subject);
    if (ask_parent(reader, request, err) < 0)
        return error_result(err);
    fd_write_all(reader->program, reader->held.data, reader->held.length);
    return 0;
}

/* Returns 0 if the stub ends its input before its commands. */
static int read_push(struct reader *reader, struct error *err)
{
    scoped_git_push push = {0};
    scoped_strings commits = {0};
    scoped_json question = json_typed("push");
    size_t evidence = 0;
    ssize_t parsed = 0;

    while (parsed == 0) {
        const enum frame_kind kind = frame_receive(reader->connection, &reader->frame);

        if ((kind != FRAME_COMMIT && kind != FRAME_DATA) || reader->frame.length == 0)
            return 0;
        if (kind == FRAME_DATA) {
            buffer_append(&reader->held, reader->frame.data, reader->frame.length);
            parsed = git_push_parse(&push, reader->held.data, reader->held.length, err);
        } else if ((evidence += reader->frame.length + GIT_ID_SIZE) <= EVIDENCE_BYTES_MAX) {
            strings_add(&commits, reader->frame.data);
        }
    }
    if (parsed < 0)
        return error_result(err);
    for (size_t i = 0; i < commits.count; i++)
        git_push_add_commit(&push, commits.items[i], strlen(commits.items[i]));
    json_set(question, "refs", git_push_refs(&push));
    if (push.count && ask_parent(reader, question, err) < 0)
        return error_result(err);
    /* No pack follows a push of nothing. */
    fd_write_all(reader->program, reader->held.data, push.count ? reader->held.length : (size_t)parsed);
    return push.count > 0;
}

static int read_all(struct reader *reader, struct error *err)
{
    scoped_json request = NULL;

    if (confine_to_descriptors(err) < 0)
        return error_result(err);
    if (frame_receive(reader->connection, &reader->frame) != FRAME_REQUEST ||
        reader->frame.length > REQUEST_BYTES_MAX ||
        json_parse(reader->frame.data, reader->frame.length, &request, err) < 0)
        return error_say(err, EPROTO, "the request can't be read");
    if (text_equal(json_text(request, "type"), "sign"))
        return read_signing(reader, request, err);
    if (!text_equal(json_text(request, "type"), "ssh"))
        return error_say(err, EPROTO, "the request is of no known kind");
    if (ask_parent(reader, request, err) < 0)
        return error_result(err);

    const int more =
        text_equal(json_text(request, "service"), "git-upload-pack") ? 1 : read_push(reader, err);

    while (more > 0 && frame_receive(reader->connection, &reader->frame) == FRAME_DATA &&
           reader->frame.length &&
           fd_write_all(reader->program, reader->frame.data, reader->frame.length) == 0)
        continue;
    return more;
}

int reader_start(int connection, struct error *err)
{
    struct reader reader = {.connection = connection, .program = -1};
    int pair[2];
    const pid_t pid = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0 ? -1 : fork();

    if (pid < 0)
        return error_set(err, errno, "start the reader");
    close(pair[pid > 0]);
    if (pid > 0)
        return pair[0];
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    close(HELPER_CHANNEL_FD);
    reader.parent = pair[1];
    if (read_all(&reader, err) < 0) {
        scoped_json failure = json_typed("failed");

        json_set_text(failure, "text", err->text);
        message_send(reader.parent, failure, NULL, 0, err);
    }
    _exit(0);
}
