/* postern-login: fetches and saves the logins that lie outside a sandbox. It answers one message, and ends.
 *
 * Runs with: the user's rights. It is never in the workspace, and reads no repository's settings.
 * Distrusts: the repository's address and user name, which a sandbox chose, and a login server's tokens.
 */
#include <fcntl.h>
#include <signal.h>

#include "common/helper.h"
#include "common/message.h"
#include "netproxy/login/login.h"

static int fill(cJSON *credentials, const struct strings *writable, struct error *err)
{
    cJSON *credential;

    cJSON_ArrayForEach(credential, credentials) {
        const bool is_needed = json_flag(credential, "swap") || json_flag(credential, "renews");

        if (json_text(credential, "url") && git_login_fill(credential, writable, err) < 0)
            return error_result(err);
        if (json_text(credential, "file") && token_file_read(credential, err) < 0 && is_needed)
            return error_result(err);
    }
    return 0;
}

int main(void)
{
    SCOPED(message_reader_free) struct message_reader reader = {0};
    scoped_message job = {0};
    scoped_strings writable = {0};
    scoped_json answer = json_typed("filled");
    struct error err;

    signal(SIGPIPE, SIG_IGN);
    if (fcntl(HELPER_CHANNEL_FD, F_SETFD, FD_CLOEXEC) < 0 ||
        message_receive(&reader, HELPER_CHANNEL_FD, -1, &job, &err) < 0)
        return 1;
    json_get_strings(job.body, "writable", &writable);

    cJSON *credentials = json_get(job.body, "credentials");
    const cJSON *tokens = json_get(job.body, "tokens");

    if ((tokens ? token_file_save(credentials, tokens, &err) : fill(credentials, &writable, &err)) < 0)
        json_set_text(answer, "failure", err.text);
    else
        json_set(answer, "credentials", json_copy(credentials));
    return message_send(HELPER_CHANNEL_FD, answer, NULL, 0, &err) < 0;
}
