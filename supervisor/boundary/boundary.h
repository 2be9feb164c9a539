/* supervisor/boundary/boundary.h: everything that another process may say to the supervisor.
 *
 * Distrusts: every helper. Each has a table in tables.c. A message that is not in it, comes out of turn, or
 *            has a field or a descriptor too many ends the channel, and its owner then ends the peer.
 * Promises:  well-formed, not permitted. A handler still asks the policy.
 */
#pragma once

#include "common/channel.h"

enum {
    BOUNDARY_NAME_MAX = 4096,
    BOUNDARY_NAMES_MAX = 1024,
    BOUNDARY_BUILD_MS = 60 * 1000, /* For a helper that builds the policy or the settings. */
};

/* Each channel starts in state 1, and its owner moves it on with channel_set_state. */
enum boundary_state {
    STATE_STARTING = 1 << 0,
    STATE_READY = 1 << 1,
    /* These are a front end's, beside STATE_READY. */
    STATE_DRIVES_AGENT = 1 << 2,
    STATE_IS_PERSON = 1 << 3,     /* Its client stands for the user, and so may answer asks. */
    STATE_MAY_BE_PERSON = 1 << 4, /* It becomes that if its client can put questions to the user. */
    STATE_ADDS_WORKSPACES = 1 << 5,
    STATE_RELAYS = 1 << 6, /* It stands between an editor and another agent. */
    STATE_ENDED = 1 << 7,
    STATE_AWAITS_REPLY = 1 << 8, /* Nothing may come. */
};

/* `fields` lists NAME:TYPE, with a ? after a name that is optional. The types are
 *   i  a whole number      n  a text of at most BOUNDARY_NAME_MAX bytes    t  any text
 *   b  true or false       N  at most BOUNDARY_NAMES_MAX such names         T  a list of any texts
 *   o  an object           O  a list of objects                             v  any value */
struct message_rule {
    const char *type;
    unsigned states; /* It may come in any one of these. */
    const char *fields;
    size_t fds_max;
};

struct boundary {
    const char *peer;
    const struct message_rule *rules; /* Ends with a zeroed row. */
};

extern const struct boundary frontend_boundary, proxy_boundary, login_boundary, dial_boundary, model_boundary,
    guardian_boundary, survey_boundary, broker_boundary, review_boundary, zygote_boundary, init_boundary,
    hook_boundary, policy_boundary, settings_boundary, control_boundary, exec_boundary, identity_boundary;

int boundary_check(const struct boundary *boundary, unsigned state, const struct message *message,
                   struct error *err);
/* Opens a channel on which only what the table allows reaches `routes`. The supervisor opens no other kind.
 */
struct channel *boundary_open(const struct boundary *boundary, int socket, const struct channel_route *routes,
                              channel_end_handler *on_end, void *context);
