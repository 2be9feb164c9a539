#include "cli/audit/check/signers.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "cli/audit/protect/keygen.h"
#include "common/confine.h"
#include "common/fd.h"
#include "common/file.h"
#include "common/message.h"

enum {
    SIGNERS_BYTES_MAX = 16 * 1024 * 1024
};

static int serve(int socket, const char *signers, struct error *err)
{
    struct message_reader reader = {0};
    char *signer = NULL;

    if (confine_files(&(struct strings){(char *[]){"/"}, 1}, &(struct strings){(char *[]){"/dev/null"}, 1},
                      err) < 0)
        return error_result(err);
    for (;;) {
        scoped_message request = {0};
        scoped_json reply = json_typed("checked");

        if (message_receive(&reader, socket, -1, &request, err) < 0)
            return 0;
        if (keygen_verify(signers, json_text_or(request.body, "text", ""),
                          json_text_or(request.body, "signature", ""), &signer, err) < 0)
            json_set_text(reply, "fault", err->text);
        else
            json_set_text(reply, "signer", signer);
        (void)message_send(socket, reply, NULL, 0, err);
    }
}

int signers_start(const char *file, struct error *err)
{
    scoped_buffer signers = {0};
    int pair[2];

    if (file_read(AT_FDCWD, file, SIGNERS_BYTES_MAX, &signers, err) < 0)
        return error_wrap(err, "--signers");
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return error_set(err, errno, "make a channel");

    scoped_fd ours = pair[0];
    scoped_fd theirs = pair[1];
    const pid_t child = fork();

    if (child == 0) {
        buffer_truncate(&signers, text_drop_returns(signers.data, signers.length));

        const char *text = buffer_text(&signers);

        fd_drop(&ours);
        if (serve(theirs, text + (text_starts_with(text, "\xef\xbb\xbf") ? 3 : 0), err) < 0)
            tell_user("%s", err->text);
        _exit(0);
    }
    return child < 0 ? error_set(err, errno, "start a process for ssh-keygen") : fd_take(&ours);
}

int signers_check(int socket, const char *text, const char *signature, char **ret_signer, struct error *err)
{
    SCOPED(message_reader_free) struct message_reader reader = {0};
    scoped_json request = json_typed("check");
    scoped_message reply = {0};

    json_set_text(request, "text", text);
    json_set_text(request, "signature", signature);
    if (message_send(socket, request, NULL, 0, err) < 0 ||
        message_receive(&reader, socket, -1, &reply, err) < 0)
        return error_wrap(err, "ask ssh-keygen");
    *ret_signer = text_copy(json_text(reply.body, "signer"));
    return *ret_signer ? 0 : error_say(err, EBADMSG, "%s", json_text_or(reply.body, "fault", ""));
}
