#include "identity/ssh.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/file.h"
#include "common/outside.h"
#include "identity/remote.h"

enum {
    SSH_FAILED = 255,
    ANSWER_BYTES_MAX = 8192,
};

/* These come first, so the user's config can't undo them. Nothing is forwarded, nothing is asked on a
 * terminal, nothing stays running, and no name is looked up before it is allowed. */
static const char *const options[] = {"-Tax",
                                      "-oBatchMode=yes",
                                      "-oClearAllForwardings=yes",
                                      "-oTunnel=no",
                                      "-oGSSAPIDelegateCredentials=no",
                                      "-oPermitLocalCommand=no",
                                      "-oRemoteCommand=none",
                                      "-oControlMaster=no",
                                      "-oControlPersist=no",
                                      "-oCanonicalizeHostname=no",
                                      NULL};

/* Where the user's config says that a name leads. */
struct route {
    char host[256], port[8];
    bool has_jump;
};

/* It chooses the program as the user's git would. */
static void begin_command(const struct job *job, const struct remote *remote, struct strings *command)
{
    const char *line = getenv("GIT_SSH_COMMAND") ?: json_text(job->git_settings, "core.sshcommand");

    if (line) {
        strings_add(command, "/bin/sh");
        strings_add(command, "-c");
        strings_add_owned(command, text_format("%s \"$@\"", line));
    }
    strings_add(command, getenv("GIT_SSH") ?: "ssh");
    for (const char *const *option = options; *option; option++)
        strings_add(command, *option);
    if (remote->user)
        strings_add_owned(command, text_format("-l%s", remote->user));
    if (remote->port)
        strings_add_owned(command, text_format("-p%s", remote->port));
}

static int find_route(const struct job *job, const struct remote *remote, struct route *ret,
                      struct error *err)
{
    scoped_strings command = {0};
    scoped_buffer config = {0};

    begin_command(job, remote, &command);
    strings_add(&command, "-G");
    strings_add(&command, remote->host);
    if (outside_read(&command, &job->writable, &config, err) < 0)
        return error_wrap(err, "read your ssh config with `ssh -G %s`", remote->host);
    for (char *rest = config.data, *value; (value = strsep(&rest, "\n"));) {
        const char *key = strsep(&value, " ");

        if (value && text_equal(key, "hostname"))
            snprintf(ret->host, sizeof ret->host, "%s", value);
        if (value && text_equal(key, "port"))
            snprintf(ret->port, sizeof ret->port, "%s", value);
        ret->has_jump |= text_equal(key, "proxyjump") || text_equal(key, "proxycommand");
    }
    return 0;
}

/* Through the call's own proxy, so that it is decided, dialled, counted and cut as any other connection. */
static int connect_through_proxy(struct job *job, const struct route *route, struct error *err)
{
    const bool is_literal = strchr(route->host, ':');
    scoped_text request = text_format("CONNECT %s%s%s:%s HTTP/1.1\r\n\r\n", is_literal ? "[" : "",
                                      route->host, is_literal ? "]" : "", route->port);
    scoped_buffer head = {0}, reason = {0};
    scoped_fd proxy = -1;

    if (job_ask(job, json_typed("proxy"), &proxy, err) < 0)
        return error_result(err);
    fcntl(proxy, F_SETFL, 0);
    setsockopt(proxy, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    fd_write_all(proxy, request, strlen(request));
    /* What follows the head is the server's greeting, which ssh must get. */
    for (char byte; head.length < ANSWER_BYTES_MAX && !text_ends_with(buffer_text(&head), "\r\n\r\n") &&
                    read(proxy, &byte, 1) == 1;)
        buffer_append(&head, &byte, 1);
    if (text_starts_with(buffer_text(&head), "HTTP/1.1 200"))
        return fd_take(&proxy);
    fd_read_all(proxy, ANSWER_BYTES_MAX, &reason);
    for (char *at = reason.data; at && (at = strchr(at, '\n'));)
        *at = ' ';
    return error_say(err, EPERM, "no connection to %s:%s: %s", route->host, route->port,
                     buffer_text(&reason));
}

/* Only the jump host can dial, so the host is just decided. */
static int ask_for_host(struct job *job, const struct route *route, struct error *err)
{
    cJSON *question = json_typed("host");

    json_set_text(question, "host", route->host);
    json_set_integer(question, "port", strtol(route->port, NULL, 10));
    return job_ask(job, question, NULL, err);
}

static char *proxy_command(void)
{
    scoped_text quoted = shell_quote((const char *const[]){program_path(), SSH_PASS_SOCKET, NULL});
    scoped_buffer option = {0};

    buffer_add(&option, "-oProxyCommand=");
    for (const char *at = quoted; *at; at++)
        buffer_printf(&option, *at == '%' ? "%%%c" : "%c", *at);
    return buffer_take(&option);
}

int ssh_serve(struct job *job, const cJSON *request, struct error *err)
{
    struct remote remote;
    struct route route = {0};
    scoped_strings command = {0};
    scoped_fd server = -1;

    if (remote_read(request, &remote, err) < 0 || find_route(job, &remote, &route, err) < 0 ||
        (route.has_jump ? ask_for_host(job, &route, err)
                        : (server = connect_through_proxy(job, &route, err))) < 0)
        return error_result(err);

    scoped_text name = remote_name(route.host, remote.path);

    if (job_ask_use(job, remote.is_push ? "push" : "fetch", name, NULL, NULL, err) < 0)
        return error_result(err);
    if (poll(&(struct pollfd){server, POLLRDHUP}, 1, 0) >
        0) { /* The server tired of waiting for the answer. */
        fd_drop(&server);
        if ((server = connect_through_proxy(job, &route, err)) < 0)
            return server;
    }
    begin_command(job, &remote, &command);
    if (server >= 0) {
        strings_add(&command, "-oProxyUseFdpass=yes");
        strings_add_owned(&command, proxy_command());
    }
    if (json_flag(request, "version_2") && !remote.is_push) {
        setenv("GIT_PROTOCOL", "version=2", 1);
        strings_add(&command, "-oSendEnv=GIT_PROTOCOL");
    }
    strings_add(&command, remote.host);
    strings_add_owned(&command, text_format("%s '%s'", remote.service, remote.path));

    const int status = job_run(job, &command, remote.is_push ? name : NULL, server, err);

    if (status == SSH_FAILED)
        return error_say(
            err, EACCES,
            "your ssh failed outside the sandbox, where it can't ask for a passphrase or about a new host key; "
            "check there that `ssh -T %s%s%s` works unasked, and load your key with ssh-add",
            remote.user ?: "", remote.user ? "@" : "", remote.host);
    return status;
}

/* ssh closes every descriptor above 2, so the connection travels as a message on its stderr. */
int ssh_pass_socket(void)
{
    SCOPED(message_reader_free) struct message_reader reader = {0};

    return message_reader_fill(&reader, STDERR_FILENO, &(struct error){0}) < 0 || reader.fd_count != 1 ||
           message_write(STDOUT_FILENO, "", 1, reader.fds, 1) < 0;
}
