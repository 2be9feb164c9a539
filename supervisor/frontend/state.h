/* supervisor/frontend/state.h: the supervisor's side of frontend/frontend.h, as the files of this folder
 * share it.
 *
 * Distrusts: the front end. A handler that fails ends it.
 */
#pragma once

#include "supervisor/session/session.h"

struct rights;

struct frontend_mode {
    const char *name;
    enum ask_mode default_ask;
    unsigned powers; /* The states of its table that it has beside STATE_READY. */
};

struct frontend {
    struct options *options;
    const struct frontend_mode *mode;
    const cJSON *start; /* From postern-cli. */
    bool is_stored;
    struct session *session; /* NULL until it is open. */
    struct rights *rights;
    struct model_settings model;
    struct model_process *agent;
    struct map calls;            /* By the front end's number for each. */
    struct environment *opening; /* The one that a reply is owed for. */

    struct channel *channel; /* NULL once it has ended. */
    unsigned state;
    cJSON *held_reply;
};

/* A session that postern-frontend drives, from its start to its exit status. */
int frontend_run(struct options *options, const struct frontend_mode *mode, const cJSON *start);

/* These take the message. */
void frontend_send(struct frontend *frontend, cJSON *message);
void frontend_send_fds(struct frontend *frontend, cJSON *message, const int *fds, size_t fd_count);
void frontend_owe_reply(struct frontend *frontend);
void frontend_reply_fds(struct frontend *frontend, cJSON *fields, const int *fds, size_t fd_count);
/* Waits for what is being stored. `fields` and `failure` may be NULL. */
void frontend_reply(struct frontend *frontend, cJSON *fields, const struct error *failure);

typedef int request_handler(void *frontend, struct message *message, struct error *err);

/* calls.c */
request_handler on_call_open, on_call_ask, on_call_permit, on_call_begin, on_call_launch, on_call_kill,
    on_call_notes, on_call_close;
/* agents.c */
request_handler on_agent_start, on_turn_record, on_agent_plan, on_agent_forget, on_environment_open,
    on_environment_keep, on_environment_close;
/* person.c */
request_handler on_person, on_ask_answer, on_ask_give_up;
