/* One table for each channel: what its peer may send, and when. The header that is named says what each
 * message means. */
#include "supervisor/boundary/boundary.h"

#define RULES(...) ((const struct message_rule[]){__VA_ARGS__, {0}})
#define ALWAYS (STATE_STARTING | STATE_READY)
#define REQUEST \
    "method?:n overrides?:T target?:t authority?:t minor_version?:i tls?:b upgrade?:b placeholders?:N git?:o"
#define FAILED \
    { \
        "failed", ALWAYS, "code:i text:t status?:i" \
    }
#define EVENT \
    { \
        "event", ALWAYS, "event?:n fields?:o message?:t" \
    }

/* frontend/frontend.h. The front end reads a model's text and a client's RPC, so it may have been taken over.
 * It can have calls run in a sandbox, under the policy, and answer asks only where its client is the user
 * anyway. */
const struct boundary frontend_boundary = {
    "the front end",
    RULES({"open", STATE_STARTING, ""},
          {"call.open", STATE_READY,
           "call:i environment:n tool:n command:t id?:n agent?:n step?:n evidence?:o arguments_digest?:n"},
          {"call.ask", STATE_READY, "call:i script:t rule?:i is_unclear?:b"},
          {"call.permit", STATE_READY, "call:i reason?:t hosts:N read:N write:N"},
          {"call.begin", STATE_READY, "call:i"},
          {"call.launch", STATE_READY,
           "call:i workdir?:n plan?:b tty?:b no_pager?:b whole_file?:b timeout_seconds?:i read?:N write?:N"},
          {"call.kill", STATE_READY, "call:i"}, {"call.notes", STATE_READY, "call:i"},
          {"call.close", STATE_READY, "call:i why:i status?:i"}, {"settle", STATE_DRIVES_AGENT, ""},
          {"agent.start", STATE_DRIVES_AGENT, ""}, {"cli.open", STATE_DRIVES_AGENT | STATE_RELAYS, ""},
          {"turn.record", STATE_DRIVES_AGENT, "agent:n turn:n task:t model?:n steers:b"},
          {"agent.plan", STATE_DRIVES_AGENT, "agent:n plan:b plan_changes:b"},
          {"agent.forget", STATE_DRIVES_AGENT, "agent:n only_asks:b"},
          {"environment.open", STATE_DRIVES_AGENT, "name:n"},
          {"environment.add", STATE_ADDS_WORKSPACES, "name:n workspace:n"},
          {"environment.keep", STATE_ADDS_WORKSPACES, "name:n"},
          {"environment.close", STATE_DRIVES_AGENT, "name:n"},
          {"person", STATE_MAY_BE_PERSON | STATE_IS_PERSON, ""},
          {"ask.answer", STATE_IS_PERSON, "ask:t decision:t scope?:t"},
          {"ask.give_up", STATE_IS_PERSON, "ask:n reason:n"},
          {"terminal.released", STATE_READY | STATE_ENDED, ""}, {"stop", STATE_DRIVES_AGENT, ""},
          {"end", STATE_READY, "status:i next?:n"})};

/* netproxy/netproxy.h. The proxy reads every byte that a sandbox sends. It can name a host and a port. */
const struct boundary proxy_boundary = {
    "the proxy",
    RULES({"ready", ALWAYS, "authority?:t"}, {"failed", ALWAYS, "text:t"},
          {"open", STATE_READY, "link:i door:i call:i via:i host:n port:i client_port?:i query?:i " REQUEST},
          {"request", STATE_READY, "link:i " REQUEST}, {"misnamed", STATE_READY, "link:i name?:t"},
          {"renewed", STATE_READY, "link:i tokens:o"}, {"close", STATE_READY, "link:i error?:t keep?:b"},
          {"drained", STATE_READY, "call:i more?:b"})};
const struct boundary login_boundary = {
    "the login helper", RULES({"ask", ALWAYS, "asked:o is_optional:b"}, {"secret", ALWAYS, "placeholder:n"},
                              {"filled", ALWAYS, "credentials?:O failure?:t"})};
const struct boundary dial_boundary = {"postern-dial",
                                       RULES({"done", ALWAYS, "job:i name?:n addresses?:N failure?:t", 1})};

/* agent/model/client.h. The agent and the guardian read a model's replies. Each can ask for a socket, but
 * can't say where it leads. The agent says all else to the front end. */
const struct boundary model_boundary = {"the model's client", RULES({"model.dial", ALWAYS, "id:i"})};
const struct boundary guardian_boundary = {"the guardian",
                                           RULES({"verdict", ALWAYS, "id:i decision?:t risk?:t reason?:n"})};

/* workspace/workspace.h. These read git's files and what a sandbox wrote. Their events can only be `file.*`
 * records. */
const struct boundary broker_boundary = {"the write broker", RULES(EVENT, {"done", ALWAYS, ""})};
const struct boundary review_boundary = {
    "postern-workspace", RULES(EVENT, {"done", ALWAYS, "status:i is_empty:b diff?:t digest?:n count?:i"})};
const struct boundary survey_boundary = {
    "the search for secrets",
    RULES({"view", ALWAYS,
           "covers:O rules:o borrowed:N warnings:T layered?:N layers?:N outside_git?:t needs_broker:b "
           "stand_ins?:i"},
          {"update", ALWAYS, "covers:O rules:o borrowed:N warnings:T layered?:N layers?:N outside_git?:t"},
          {"commit", ALWAYS, "commit:n"}, {"opened", ALWAYS, "path:t"}, {"paused", ALWAYS, ""},
          {"synced", ALWAYS, ""}, FAILED)};

/* sandbox/plan.h. A call's init shares its user with the command, so its word on how the call ended is only
 * reported. */
const struct boundary zygote_boundary = {"postern-sandbox", RULES({"ready", STATE_STARTING, "walls:o", 1},
                                                                  {"socket", STATE_READY, "", 1},
                                                                  {"covered", STATE_READY, ""}, FAILED)};
const struct boundary init_boundary = {
    "a call's init",
    RULES({"started", STATE_STARTING, "ends:i", MESSAGE_FDS_MAX},
          {"failed", STATE_STARTING, "code:i text:t status:i"}, {"stopped", STATE_READY, ""},
          {"ended", STATE_READY, "status:i limits:i left_behind:i broker:b notes?:N programs?:o"})};

/* hook/hook.h. It has read what one of the user's hooks printed. */
const struct boundary hook_boundary = {
    "postern-hook",
    RULES({"verdict", ALWAYS, "ask?:n hook?:i verdict:n scope:n reason:t"}, {"behind", ALWAYS, ""})};

/* identity/identity.h. It has read what git's stub sent, and uses the user's keys only on a yes from here. */
const struct boundary identity_boundary = {
    "postern-identity", RULES({"proxy", STATE_STARTING, ""}, {"host", STATE_STARTING, "host:n port:i"},
                              {"use", STATE_STARTING, "use:n remote?:n subject?:n refs?:O"})};

/* state/policy_job.h. It has parsed the user's policy, and what its child let through of a repository's. */
const struct boundary policy_boundary = {"postern-policy",
                                         RULES({"built", ALWAYS, "", 1}, {"failed", ALWAYS, "text:t"})};

/* settings/settings.h. It has read the user's own settings. */
const struct boundary settings_boundary = {"postern-settings",
                                           RULES({"built", ALWAYS, "", 1}, {"failed", ALWAYS, "text:t"})};

/* state/control.h. The peer is the user's own `postern approvals`: no sandbox can reach the socket. */
const struct boundary control_boundary = {
    "`postern approvals`",
    RULES({"request", ALWAYS, "action:n ask?:t decision?:n scope?:n seconds?:i grant?:t"})};
const struct boundary exec_boundary = {
    "`postern exec`", RULES({"command", STATE_STARTING,
                             "words:T workdir?:n input:b output:b errors:b rows:i columns:i merge_output:b"},
                            {"signal", STATE_READY, "signal:i"})};
