/* Asking about each chosen credential, and then fetching its value. */
#include <errno.h>
#include <string.h>

#include "common/map.h"
#include "netproxy/login/login.h"

/* Of cJSON: the credentials whose values took a program to fetch. They last as long as the connection. */
static struct map fetched;

/* A token that was only found in the user's settings is often for a host that serves anyone, so a request
 * goes on without it. Any other refusal ends the connection, and this process. */
static void ask(cJSON *credential)
{
    cJSON *asked = cJSON_DetachItemFromObjectCaseSensitive(credential, "asked");
    scoped_message verdict = {0};

    if (!asked)
        return;

    cJSON *question = json_typed("ask");

    json_set(question, "asked", asked);
    json_set_flag(question, "is_optional", json_flag(credential, "read_only"));
    supervisor_call(question, &verdict);
    if (!json_flag(verdict.body, "allowed")) {
        json_set_flag(credential, "swap", false);
        json_set_flag(credential, "renews", false);
        json_set_flag(credential, "omit", true);
    }
}

static int read_from_settings(cJSON *credential, struct error *err)
{
    SCOPED(message_reader_free) struct message_reader reader = {0};
    scoped_message helper = {0};
    scoped_message secret = {0};
    cJSON *question = json_typed("secret");

    json_set_text(question, "placeholder", json_text(credential, "placeholder"));
    supervisor_call(question, &helper);
    if (helper.fd_count == 0 || message_receive(&reader, helper.fds[0], -1, &secret, err) < 0 ||
        !json_text(secret.body, "value"))
        return error_say(err, ENOENT, "%s can no longer be read", json_text(credential, "name"));
    json_set_text(credential, "value", json_text(secret.body, "value"));
    return 0;
}

static int fetch(cJSON *credential, const cJSON *job, struct error *err)
{
    scoped_strings writable = {0};
    const char *url = json_text(credential, "url");
    scoped_text key = text_format("%s %s", url ? url : json_text(credential, "placeholder"),
                                  json_text_or(credential, "user", ""));
    const cJSON *known = map_get(&fetched, key);

    if (known) {
        json_set_text(credential, "user", json_text(known, "user"));
        json_set_text(credential, "value", json_text(known, "value"));
        return 0;
    }
    json_get_strings(job, "writable", &writable);
    if ((url ? git_login_fill(credential, json_text(job, "workspace"), &writable, err)
             : read_from_settings(credential, err)) < 0)
        return error_result(err);
    map_put(&fetched, key, json_copy(credential));
    return 0;
}

/* A value that isn't sent is still needed, to be kept out of the response. But one that takes an ask is not
 * read without it. */
static int fill(cJSON *credential, const cJSON *job, struct error *err)
{
    const char *variable = json_text(credential, "env");
    const bool is_sent = json_flag(credential, "swap") || json_flag(credential, "renews");

    if (!is_sent && json_flag(credential, "ask"))
        return 0;
    if (variable)
        json_set_text(credential, "value", getenv(variable));
    else if ((json_text(credential, "file") ? token_file_read(credential, err)
                                            : fetch(credential, job, err)) < 0 &&
             is_sent)
        return error_result(err);
    if (is_sent && (!json_text(credential, "value") || strpbrk(json_text(credential, "value"), "\r\n")))
        return error_say(err, EINVAL, "%s is not set, or holds a line break",
                         json_text_or(credential, "name", "it"));
    return 0;
}

int fill_credentials(const cJSON *job, cJSON *credentials, struct error *err)
{
    cJSON *credential;

    cJSON_ArrayForEach(credential, credentials)
        ask(credential); /* All come first, so that no other refresh waits while a person decides. */
    cJSON_ArrayForEach(credential, credentials)
        if (fill(credential, job, err) < 0)
            return error_result(err);
    return 0;
}
