/* frontend/supervisor/link.h: the front end's channel to the supervisor. frontend/frontend.h has the
 * messages. */
#pragma once

#include "common/message.h"

int supervisor_receive_start(cJSON **ret, struct error *err);
/* Makes the event loop. That must happen under the filter, or libuv 1.45 and later would rely on io_uring. */
void supervisor_watch(void);
/* Opens the session. If that fails, the supervisor says why and ends this process. */
void supervisor_open_session(void);
const cJSON *session_facts(void); /* The fields of `start`, and of the reply to `open`. */

/* Both take the message. supervisor_ask waits for the reply, which it fills in even after a failure, unless
 * `ret` is NULL. Of all handlers, only those of `record` and `notice` run meanwhile. */
int supervisor_tell(cJSON *message);
int supervisor_ask(cJSON *request, struct message *ret, struct error *err);
/* Waits in the same way for the next news of a call, which the caller owns. NULL if none can come. */
cJSON *supervisor_await_news_of(int64_t call);
int supervisor_answer(const char *ask, const char *decision, const char *scope, struct error *err);
void supervisor_give_up(const char *ask, const char *reason); /* The user could not be asked. */
void supervisor_end(int status);
/* After the end, the supervisor resumes this session with the same flags. */
void supervisor_set_next(const char *session);

typedef void news_handler(void *context, const cJSON *news);
/* `type` is static. A NULL handler removes it. The type "lost" says that the supervisor has gone.
 * The handler owns the descriptors that a piece of news lists in `fds`. */
void supervisor_listen(const char *type, news_handler *handler, void *context);

PRINTF_LIKE(1, 2) void notice(const char *format, ...); /* As if the supervisor had sent it. */
