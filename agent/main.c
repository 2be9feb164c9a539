/* postern-agent: the model loop, or the guardian. The supervisor starts it; people don't. */
#include <signal.h>

#include "agent/agent.h"
#include "agent/control/requests.h"
#include "agent/guardian/guardian.h"

int main(int argc, char **argv)
{
    uv_loop_t *loop = uv_default_loop();
    struct model_client *models;
    struct error err;
    int channel;

    /* A closed pipe and a file size limit are errors to report, not reasons to die. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    if (model_client_open(loop, AGENT_CHANNEL_FD, &models, &channel, &err) < 0) {
        tell_user(AGENT_PROGRAM " is started by `postern agent`: %s", err.text);
        return 1;
    }
    (argc > 1 && text_equal(argv[1], "guardian") ? guardian_serve : agent_serve)(loop, models, channel);
    model_client_close(models);
    uv_run(loop, UV_RUN_NOWAIT);
    return 0;
}
