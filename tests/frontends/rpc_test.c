/* Questions to the peer, which `postern serve` never puts. The rest of the protocol is in serve_test.c. */
#include <fcntl.h>
#include <sys/socket.h>

#include "frontend/rpc/rpc.h"
#include "tests/frontends/common.h"

static struct buffer heard;

static void on_answer(void *context, const cJSON *result, const cJSON *error)
{
    scoped_text text = json_print(result ? result : json_get(error, "message"));

    buffer_printf(&heard, "%s=%s ", (const char *)context, text);
}

static void on_end(UNUSED void *context)
{
    buffer_add(&heard, "end");
}

Test(rpc, each_question_is_answered_once_or_fails_at_the_end_of_input)
{
    static const char answers[] = "{\"jsonrpc\":\"2.0\",\"id\":2,\"error\":{\"code\":1,\"message\":\"no\"}}\n"
                                  "{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":\"yes\"}\n"
                                  "{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":\"again\"}\n"
                                  "{\"jsonrpc\":\"2.0\",\"id\":3,\"result\":\"late\"}\n";
    static const struct rpc_method no_methods[] = {{0}};
    char sent[1024] = "";
    int pair[2];

    cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), 0);

    struct rpc *rpc =
        rpc_open(uv_default_loop(), &(struct rpc_spec){pair[0], dup(pair[0]), no_methods, on_end});

    rpc_ask(rpc, "first", NULL, on_answer, "a");
    rpc_ask(rpc, "second", NULL, on_answer, "b");
    rpc_withdraw(rpc, rpc_ask(rpc, "third", NULL, on_answer, "c"));
    rpc_ask(rpc, "fourth", NULL, on_answer, "d");
    cr_assert_eq(write(pair[1], answers, strlen(answers)), (ssize_t)strlen(answers));
    shutdown(pair[1], SHUT_WR);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    cr_assert_str_eq(heard.data, "b=\"no\" a=\"yes\" d=\"the peer has gone\" end");
    cr_assert_gt(read(pair[1], sent, sizeof sent - 1), 0);
    assert_contains(sent, "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"first\"}\n");
    assert_lacks(sent, "error");
    cr_assert_not(fcntl(pair[0], F_GETFL) & O_NONBLOCK, "a shared descriptor was left non-blocking");
    rpc_close(rpc);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}
