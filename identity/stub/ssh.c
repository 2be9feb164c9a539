#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/git_push.h"
#include "identity/frame.h"
#include "identity/stub/relay.h"
#include "identity/stub/stub.h"

enum {
    CHUNK = 64 * 1024
};

/* Outside, the names of these commits are worked out again from their bytes. */
static void send_commits(int socket, const struct git_update *update)
{
    scoped_text command =
        text_format("export GIT_NO_REPLACE_OBJECTS=1; git rev-list --ancestry-path %s..%s 2>/dev/null | "
                    "git cat-file '--batch=%%(objectsize)' 2>/dev/null",
                    update->old, update->new);
    FILE *commits = popen(command, "re"); /* NOLINT(cert-env33-c): both names are hexadecimal. */
    scoped_buffer content = {0};
    char line[32];

    while (commits && fgets(line, sizeof line, commits)) {
        const size_t size = strtoul(line, NULL, 10);

        if (size > FRAME_BYTES_MAX || fread(buffer_reserve(&content, size + 1), size + 1, 1, commits) != 1 ||
            !frame_send(socket, FRAME_COMMIT, content.data, size))
            break;
    }
    if (commits)
        pclose(commits);
}

static void send_evidence(int socket)
{
    scoped_buffer start = {0};
    scoped_git_push push = {0};

    for (ssize_t got; git_push_parse(&push, start.data, start.length, &(struct error){0}) == 0 &&
                      (got = read(STDIN_FILENO, buffer_reserve(&start, CHUNK), CHUNK)) > 0;)
        buffer_commit(&start, (size_t)got);
    for (size_t i = 0; i < push.count; i++)
        if (!git_id_is_null(push.updates[i].old) && !git_id_is_null(push.updates[i].new))
            send_commits(socket, &push.updates[i]);
    if (start.length)
        frame_send(socket, FRAME_DATA, start.data, start.length);
}

/* A project's tests may start a server of their own, with keys of their own. */
static bool is_own_host(const char *host)
{
    return text_equal(host, "localhost") || text_equal(host, "::1") || text_starts_with(host, "127.");
}

int stub_ssh(int argc, char **argv, struct error *err)
{
    scoped_json request = json_typed("ssh");

    for (int flag; (flag = getopt(argc, argv, "+:46Go:p:")) > 0;) {
        if (flag == 'G') /* Git asks whether this is OpenSSH. */
            return 0;
        if (flag == 'p')
            json_set_text(request, "port", optarg);
    }
    if (argc - optind != 2)
        return error_say(err, EINVAL, "postern-git is run by git, not by hand");

    const char *destination = argv[optind], *command = argv[optind + 1], *at = strrchr(destination, '@');
    const char *quote = strchrnul(command, '\'');
    scoped_text user = at ? text_copy_part(destination, (size_t)(at - destination)) : NULL;
    scoped_text service = text_copy_part(command, strcspn(command, " "));
    scoped_text path = *quote && quote[1] ? text_copy_part(quote + 1, strlen(quote) - 2) : NULL;

    if (is_own_host(at ? at + 1 : destination))
        return stub_become("ssh", argv, err);
    json_set_text(request, "host", at ? at + 1 : destination);
    json_set_text(request, "user", user);
    json_set_text(request, "service", service);
    json_set_text(request, "path", path);
    json_set_flag(request, "version_2", text_equal(getenv("GIT_PROTOCOL"), "version=2"));
    return stub_relay(request, text_equal(service, "git-receive-pack") ? send_evidence : NULL, err);
}
