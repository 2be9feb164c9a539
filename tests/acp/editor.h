/* tests/acp/editor.h: playing the editor to `postern acp` in the lab.
 *
 * Parameters and patterns are JSON with ' for ", and ` for a real '. A pattern matches a message that has
 * each of its members, at any depth. What these calls return lasts until the test ends.
 */
#pragma once

#include "tests/support/model_server.h"

#define PEERS "$(realpath $SOURCE/build/peers/node_modules)"
#define PUPPET "--read $SOURCE/tests/acp -- python3 $SOURCE/tests/acp/puppet.py"
#define AN_ASK "{'method':'session/request_permission'}"

struct editor {
    struct process *process;
    const char *session;  /* The newest that editor_new_session has opened. */
    struct buffer heard;  /* Every line read so far. */
    struct buffer dialog; /* The same, with the requests that were sent. */
    cJSON *unclaimed;
    int last_id;
};

PRINTF_LIKE(1, 2) struct editor *editor_launch(const char *script, ...);
/* Runs `postern acp ARGUMENTS`, and initialises it. The second also opens a session in the workspace. */
PRINTF_LIKE(1, 2) struct editor *editor_connect(const char *arguments, ...);
PRINTF_LIKE(1, 2) struct editor *editor_start(const char *arguments, ...);
const char *editor_new_session(struct editor *editor, const char *folder);
/* Closes its input and waits for it. Where the SDK is installed, holds all that it said to the SDK's schema.
 */
struct outcome editor_finish(struct editor *editor);

PRINTF_LIKE(3, 4) int editor_send(struct editor *editor, const char *method, const char *params, ...);
cJSON *editor_reply(struct editor *editor, int id); /* The whole of it. */
/* Both in one. These assert that the reply is a result, or an error, and return that. */
PRINTF_LIKE(3, 4) cJSON *editor_call(struct editor *editor, const char *method, const char *params, ...);
PRINTF_LIKE(3, 4)
cJSON *editor_call_fails(struct editor *editor, const char *method, const char *params, ...);

/* Each claims the oldest match that no earlier wait has claimed. The second matches and returns an update. */
PRINTF_LIKE(2, 3) cJSON *editor_wait(struct editor *editor, const char *pattern, ...);
PRINTF_LIKE(2, 3) cJSON *editor_wait_update(struct editor *editor, const char *pattern, ...);
void editor_choose(struct editor *editor, const cJSON *ask, const char *option); /* NULL dismisses it. */

int editor_prompt(struct editor *editor, const char *text);
void editor_cancel(struct editor *editor);
/* Asserts how the prompt ends, and claims and returns the agent's words so far. */
const char *editor_expect_stop(struct editor *editor, int prompt, const char *reason);

char *double_quoted(const char *text);
cJSON *json_at(const cJSON *value, const char *path); /* "a.b.0" */
const char *text_at(const cJSON *value, const char *path);
void need_peer(const char *package); /* Skips the test without it. */
bool is_running(const char *command_line);
