#include "state/audit_helper.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/helper.h"
#include "common/json.h"

enum {
    PATIENCE_MS = 60 * 1000
};

/* A failure is left unread, so that each later call meets it too. */
static int hear(int helper, int wait_ms, struct error *err)
{
    char text[sizeof err->text] = "";

    if (TEMP_FAILURE_RETRY(poll(&(struct pollfd){helper, POLLIN}, 1, wait_ms)) == 0)
        return wait_ms ? error_say(err, ETIMEDOUT, "postern-audit does not answer") : 0;
    if (recv(helper, text, sizeof text - 1, MSG_PEEK) < 0) /* Its end resets the socket once. */
        (void)recv(helper, text, sizeof text - 1, MSG_PEEK);
    if (*text == '\n' && recv(helper, text, 1, 0) == 1)
        return 0;
    return error_say(err, EIO, "%s", *text ? text : "postern-audit has died");
}

static int ask(int helper, const cJSON *request, struct error *err)
{
    scoped_text printed = json_print(request);
    scoped_text line = text_format("%s\n", printed);

    (void)send(helper, line, strlen(line), MSG_NOSIGNAL);
    return hear(helper, PATIENCE_MS, err);
}

int audit_helper_start(const char *session, off_t offset, const char *signing_key, bool syslog,
                       struct error *err)
{
    const struct helper_spec spec = {(const char *const[]){"postern-audit", NULL},
                                     (const char *const[]){"HOME=", "XDG_", "SSH_AUTH_SOCK=", NULL}};
    scoped_fd helper = helper_start(&spec, NULL, err);
    scoped_json job = cJSON_CreateObject();

    json_set_text(job, "session", session);
    json_set_integer(job, "offset", offset);
    json_set_text(job, "signing_key", signing_key);
    json_set_flag(job, "syslog", syslog);
    return helper < 0 || ask(helper, job, err) < 0 ? error_result(err) : fd_take(&helper);
}

int audit_helper_check(int helper, struct error *err)
{
    return helper < 0 ? 0 : hear(helper, 0, err);
}

void audit_helper_wake(int helper)
{
    if (helper >= 0)
        (void)send(helper, "\n", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

void audit_helper_finish(int helper, const struct audit_head *head)
{
    scoped_json request = cJSON_CreateObject();
    struct error err;

    json_set_integer(request, "records", head ? head->records : 0);
    json_set_text(request, "head", head ? head->hash : NULL);
    if (helper >= 0 && ask(helper, request, &err) < 0)
        tell_user("warning: the audit log was not signed or copied whole: %s", err.text);
}
