#include "supervisor/policy/build.h"

#include <errno.h>

#include "common/fd.h"
#include "common/helper.h"
#include "supervisor/boundary/boundary.h"

enum {
    BUILD_MS = 60 * 1000
};

int policy_builder_start(struct error *err)
{
    const struct helper_spec spec = {(const char *const[]){POLICY_PROGRAM, NULL},
                                     (const char *const[]){"HOME=", "XDG_", NULL}};

    return helper_start(&spec, NULL, err);
}

int policy_build(int builder, const struct sources *sources, struct policy_result *ret, struct error *err)
{
    scoped_fd job = carry_pack(policy_job_carry, &(struct policy_job){*sources, *sources->options},
                               POLICY_JOB_BYTES_MAX, err);
    SCOPED(message_reader_free) struct message_reader reader = {0};
    scoped_json request = json_typed("build");
    scoped_message reply = {0};

    if (job < 0 || message_send(builder, request, &job, 1, err) < 0 ||
        message_receive(&reader, builder, BUILD_MS, &reply, err) < 0 ||
        boundary_check(&policy_boundary, STATE_STARTING, &reply, err) < 0)
        return error_wrap(err, POLICY_PROGRAM);
    if (reply.fd_count == 0)
        return error_say(err, EINVAL, "%s", json_text_or(reply.body, "text", ""));
    return carry_unpack(policy_result_carry, reply.fds[0], ret, POLICY_JOB_BYTES_MAX, err);
}
