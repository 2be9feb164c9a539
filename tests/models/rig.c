#include "tests/models/rig.h"

#include <arpa/inet.h>
#include <errno.h>
#include <poll.h>

#include "agent/model/client.h"

static struct model_client *client;
static struct channel *supervisor;

char *quoted(const char *text)
{
    struct buffer json = {0};

    for (; *text; text++)
        buffer_add(&json, *text == '\'' ? "\"" : *text == '`' ? "\\\"" : (char[]){*text, 0});
    return buffer_take(&json);
}

cJSON *parsed(const char *text)
{
    scoped_text json = quoted(text);
    cJSON *value = cJSON_Parse(json);

    cr_assert(value, "not JSON: %s", json);
    return value;
}

cJSON *at(const cJSON *value, const char *path)
{
    scoped_text steps = text_copy(path);

    for (char *rest = steps, *step; (step = strsep(&rest, "/"));)
        value = cJSON_IsArray(value) ? cJSON_GetArrayItem(value, (int)strtol(step, NULL, 10))
                                     : json_get(value, step);
    return (cJSON *)value;
}

void assert_json(const cJSON *value, const char *expected)
{
    scoped_json wanted = parsed(expected);

    cr_assert(cJSON_Compare(value, wanted, true), "\nwanted: %s\ngot:    %s", json_print(wanted),
              value ? json_print(value) : "nothing");
}

/* Without model_pin_sockets, libcurl 7.88 connects again. Linux allows that after a connect that did not
 * block. */
static int on_dial(UNUSED void *context, struct message *message, UNUSED struct error *err)
{
    const struct sockaddr_in address = {
        AF_INET, htons(strtol(strrchr(model_server_url(), ':') + 1, NULL, 10)), {htonl(INADDR_LOOPBACK)}};
    const int connection = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    cJSON *answer = json_typed("model.socket");

    cr_assert(connect(connection, (const struct sockaddr *)&address, sizeof address) < 0 &&
              errno == EINPROGRESS);
    cr_assert_eq(poll(&(struct pollfd){connection, POLLOUT}, 1, -1), 1);
    json_set(answer, "id", json_copy(json_get(message->body, "id")));
    return channel_send_fds(supervisor, answer, &connection, 1);
}

static void on_link_end(UNUSED void *context, const struct error *why)
{
    cr_assert_fail("the link ended: %s", why->text);
}

void rig_open(const char *api, const char *changes)
{
    static const struct channel_route routes[] = {{"model.dial", on_dial, 0}, {0}};
    cJSON *setup = parsed("{'type':'model.setup','key':'" TEST_KEY "','idle_seconds':60,'retries':2}");
    int pair[2], channel = dup(STDERR_FILENO);
    struct error err;

    channel_close(supervisor);
    model_client_close(client);
    lab_join_network();
    json_set_text(setup, "provider", api);
    json_set_text(setup, "base_url", model_server_url());
    json_set_all(setup, parsed(text_format("{%s}", changes)));
    cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair), 0);
    supervisor = channel_open(uv_default_loop(), pair[0], routes, on_link_end, NULL);
    channel_send_fds(supervisor, setup, &channel, 1);
    cr_assert_eq(model_client_set_up(uv_default_loop(), pair[1], &client, &channel, &err), 0, "%s", err.text);
    close(channel);
}

void rig_turn_loop(void)
{
    uv_run(uv_default_loop(), UV_RUN_NOWAIT);
    poll(&(struct pollfd){uv_backend_fd(uv_default_loop()), POLLIN}, 1, 2);
}

struct model_prompt rig_prompt(const cJSON *history)
{
    return (struct model_prompt){
        .model = "test-model",
        .system = "Be brief.",
        .history = history,
        .tools = parsed("[{'name':'shell','description':'Runs it.','parameters':{'type':'object'}}]"),
    };
}

static void on_text(void *context, const char *delta)
{
    struct answer *answer = context;

    cr_assert(answer->request, "a delta came after the end");
    buffer_add(&answer->deltas, delta);
    if (answer->cancel_on_text)
        model_request_cancel(TAKE(answer->request));
}

static void on_retry(void *context, UNUSED const char *why, uint64_t wait_ms)
{
    struct answer *answer = context;

    answer->retries++;
    answer->wait_ms = wait_ms;
    buffer_truncate(&answer->deltas, 0);
    if (answer->cancel_on_retry)
        model_request_cancel(TAKE(answer->request));
}

static void on_done(void *context, const struct model_result *result)
{
    struct answer *answer = context;

    cr_assert(TAKE(answer->request), "a result came after the end");
    answer->done = true;
    answer->outcome = result->outcome;
    answer->items = json_copy(result->items);
    answer->text = text_copy(result->text);
    answer->message = text_copy(result->message);
    answer->usage = result->usage;
}

struct answer *rig_start(const struct model_prompt *prompt)
{
    struct answer *answer = NEW(struct answer);

    answer->request =
        model_request_start(client, prompt, &(struct model_handlers){on_text, on_retry, on_done, answer});
    return answer;
}

struct answer *rig_ask(const struct model_prompt *prompt)
{
    struct answer *answer = rig_start(prompt);

    rig_run_until(answer->done);
    return answer;
}

cJSON *hello(void)
{
    return parsed("[{'type':'user','text':'hello'}]");
}

struct answer *rig_say_hello(void)
{
    const struct model_prompt prompt = rig_prompt(hello());

    return rig_ask(&prompt);
}

void history_add(cJSON *history, const char *item)
{
    cJSON_AddItemToArray(history, parsed(item));
}

void history_add_all(cJSON *history, const cJSON *items)
{
    const cJSON *item;

    cJSON_ArrayForEach(item, items)
        cJSON_AddItemToArray(history, json_copy(item));
}
