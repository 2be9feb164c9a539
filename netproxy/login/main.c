/* postern-login: decides what the requests of one connection may use of the user's logins, and fetches that.
 *
 * Runs with: the user's rights. It is never in the workspace, and follows no repository's settings.
 * Distrusts: the request, as the proxy described it, and a login server's tokens.
 */
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "common/helper.h"
#include "netproxy/login/login.h"

static struct message_reader reader;
static cJSON *all; /* The session's credentials, which the first job brings. */

void supervisor_call(cJSON *question, struct message *ret)
{
    struct error err;

    if (question)
        message_send(HELPER_CHANNEL_FD, question, NULL, 0, &err);
    cJSON_Delete(question);
    if (message_receive(&reader, HELPER_CHANNEL_FD, -1, ret, &err) < 0)
        _exit(0); /* The connection has ended. */
}

/* `last` holds the credentials of the request before, which a renewal is for. */
static cJSON *serve(const struct message *job, cJSON **last)
{
    scoped_json earlier = TAKE(*last);
    scoped_json chosen = cJSON_CreateArray();
    cJSON *answer = json_typed("filled");
    struct error err;

    if (text_equal(job->type, "renewed")) {
        if (token_file_save(earlier, json_get(job->body, "tokens"), &err) < 0)
            json_set_text(answer, "failure", err.text);
    } else if (choose_credentials(job->body, all, chosen, &err) < 0 ||
               fill_credentials(job->body, chosen, &err) < 0) {
        json_set_text(answer, "failure", err.text);
    } else if (chosen->child) {
        json_set(answer, "credentials", json_copy(chosen));
        *last = TAKE(chosen);
    }
    return answer;
}

int main(void)
{
    cJSON *answer = NULL, *last = NULL;

    signal(SIGPIPE, SIG_IGN);
    fcntl(HELPER_CHANNEL_FD, F_SETFD, FD_CLOEXEC);
    for (;;) {
        scoped_message job = {0};

        supervisor_call(answer, &job);
        all = all ? all : json_copy(json_get(job.body, "credentials"));
        answer = serve(&job, &last);
    }
}
