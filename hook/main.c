#include <fcntl.h>
#include <unistd.h>

#include "common/helper.h"
#include "common/message.h"
#include "hook/queue.h"
#include "hook/run.h"

static void run_one(const cJSON *job)
{
    struct policy_hook hook = {.timeout_seconds = (uint64_t)json_integer(job, "timeout_seconds", 0)};
    scoped_strings writable = {0};
    scoped_json reply = json_typed("verdict");

    json_get_strings(job, "command", &hook.command);
    json_get_strings(job, "writable", &writable);

    const struct hook_verdict verdict = hook_run(&hook, json_text(job, "input"), &writable,
                                                 json_flag(job, "is_review") ? HELPER_CHANNEL_FD : -1);

    json_set_text(reply, "verdict", review_verdict_name(verdict.verdict));
    json_set_text(reply, "scope", ask_scope_name(verdict.scope));
    json_set_text(reply, "reason", verdict.reason);
    message_send(HELPER_CHANNEL_FD, reply, NULL, 0, &(struct error){0});
    strings_free(&hook.command);
}

int main(int argc, char **argv)
{
    SCOPED(message_reader_free) struct message_reader reader = {0};
    scoped_json jobs = cJSON_CreateArray();
    const cJSON *job;
    struct error err;

    closefrom(HELPER_CHANNEL_FD + 1);
    fcntl(HELPER_CHANNEL_FD, F_SETFD, FD_CLOEXEC);
    if (argc > 1 && text_equal(argv[1], "--queue")) {
        hook_queue_serve();
        return 0;
    }
    for (struct message message; message_receive(&reader, HELPER_CHANNEL_FD, -1, &message, &err) >= 0;)
        cJSON_AddItemToArray(jobs, message.body);
    cJSON_ArrayForEach(job, jobs)
        run_one(job);
    return 0;
}
