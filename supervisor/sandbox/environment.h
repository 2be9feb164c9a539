/* supervisor/sandbox/environment.h: the supervisor's side of one zygote. For this folder only. */
#pragma once

#include <sys/queue.h>

#include "supervisor/sandbox/paths.h"
#include "supervisor/sandbox/sandbox.h"

struct channel;
struct timer;

enum {
    ANSWER_TIMEOUT_MS = 30000
};

struct sandbox {
    char *workspace; /* NULL in a helper's environment. */
    const struct account *account;
    struct off_limits off_limits;
    struct strings system; /* The system's folders, which every call has. */
    char *helpers;         /* The real path of Postern's own programs. */

    pid_t zygote;
    struct channel *channel;
    struct timer *deadline; /* For its next answer. */
    TAILQ_HEAD(, zygote_request) requests;
    cJSON *walls; /* NULL until it is ready. */
    int capture_listener;
    bool tmp_holds_root; /* Some call has had one of the host's folders in /tmp to write. */

    int64_t calls_started;
    LIST_HEAD(, sandbox_call) calls;
    void (*on_ready)(void *context);
    void (*on_lost)(void *context, const struct error *why);
    void *context;
};

/* Takes body, and `plan` unless that is -1. The zygote answers in order. */
void sandbox_ask(struct sandbox *sandbox, cJSON *body, int plan, sandbox_socket_handler *on_answer,
                 void *context);
int sandbox_read_failure(const struct message *failed, struct error *err);
/* Kills each call, and cuts it loose from the sandbox. */
void sandbox_drop_calls(struct sandbox *sandbox, bool lost);
