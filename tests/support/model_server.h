/* tests/support/model_server.h: a strict, scripted model server in the lab, which speaks all three APIs.
 *
 *     model_server_start("[{'round': 0, 'calls': [shell('ls')]},"
 *                        " {'last': 'README', 'text': 'Done.'}]");
 *     lab_expect("Done.\n", "postern agent %s 'List the files'", model_flags("chat"));
 *     assert_model_content();
 *
 * A script is a list of rules, as a Python expression or JSON. The first rule whose conditions all hold
 * answers. A request that a real API would refuse, or that no rule fits, gets 400 and is logged as rejected.
 * A model named blind... takes no images, and on Messages one named ...-writes-N has that output limit.
 *
 * Conditions. Each text is a substring, or a list of substrings that must all be there.
 *     model, api     exactly this name; "responses", "chat" or "anthropic"
 *     system         in the system prompt (the guardian's has "You are the guardian")
 *     first          in the user messages before the first reply: tells a child agent by its task
 *     last           in the user messages and results since the last reply
 *     has, lacks     anywhere in the messages, calls and results; none of them anywhere
 *     round          how many replies the conversation holds, from 0
 *     tools          True or False: whether any are offered; or the name of one that is
 *     longer_than    the messages have more characters than this
 *     times          the rule answers only so often; a list of rules with 'times': 1 is a sequence
 * Replies
 *     text           a text, streamed word by word, or a list of deltas
 *     calls          [{'name', 'arguments' (an object, or raw text), 'id'?}]; ids default to call_N_I.
 *                    For short: call(TOOL, KEY=VALUE...), shell(COMMAND), spawn(NAME, TASK),
 *                    send(AGENT, TEXT), wait(KEY=VALUE...) and close(AGENT)
 *     reasoning      a text, sent signed or encrypted and checked when it comes back
 *     verdict        short for a guardian's text: 'allow', 'deny' or 'pass', with 'reason' and 'risk'
 *     usage          {'input', 'output', 'cached'}; the default input is a quarter of the characters
 *     stop           'length' for a truncated reply
 * Holding. Events count from 0, and 'hold_at': N stops before event N, or before the last if there are fewer.
 *     hold_at        logs "held", then waits until the client leaves, or for 'until'
 *     until          a file whose appearance lets the reply go on; alone, it holds at event 0
 *     delay          seconds before each event
 * Failing
 *     status         an HTTP error, with 'message', 'code' and 'headers' if given
 *     overflow       True: the API's own "context too long" error
 *     error_at       an error event in place of event N, with 'message' and 'code' if given
 *     cut_at         the connection closes in place of event N
 *     raw            these bytes as the body (a text or a list); 'bytewise': True sends them one by one
 *
 * The log has an object for each of these events, with `request` (a number from 0) and `time` (seconds):
 *     request    api, path, model, effort, system, tools (names), schema, images (media types), headers,
 * body, rule (its index), text (all the messages as one), messages: [{"role":
 * "user"|"assistant"|"reasoning"|"call"|"result", "text", "id", "name"}], where a call's text is its
 * arguments rejected   reason held       at, events (how many the reply has) closed     sent; the client left
 * before the reply's end done       events
 */
#pragma once

#include "tests/support/lab.h"

extern const char *const model_apis[3]; /* The values of --provider. */

/* Starts the server on the lab's loopback, and returns its base URL. `script` is printf's format.
 * A second call keeps the server and its URL, replaces the script and empties the log.
 * If $LAB/model.pem holds a certificate and its key, the server speaks TLS. */
PRINTF_LIKE(1, 2) const char *model_server_start(const char *script, ...);
const char *model_server_url(void);
/* "--provider API --model test-model --base-url URL" */
const char *model_flags(const char *api);

/* An array of the log's objects with this event; all of them for NULL. */
cJSON *model_log(const char *event);
int model_count(const char *event);
/* One "request" object, which must exist. -1 is the newest. */
cJSON *model_seen(int index);
/* Lets go the replies that wait with 'until': NAME. A relative name lies in the lab's folder. */
void model_release(const char *name);

/* Asserts that the server rejected nothing. */
void assert_model_content(void);
