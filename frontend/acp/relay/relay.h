/* frontend/acp/relay/relay.h: what the relay's two main files share.
 *
 * Promises: the editor and the agent each have a connection of their own, with its own request ids. The
 * answer to one of Postern's asks can therefore come only from the editor.
 */
#pragma once

#include <sys/queue.h>

#include "frontend/acp/editor/asks.h"
#include "frontend/acp/relay/filter.h"

struct passage;

struct relay {
    struct editor_link editor;
    struct rpc *agent; /* NULL once it is gone. */
    struct call *call; /* The same. */
    struct asks asks;
    struct files *files;
    struct terminals *terminals;
    struct filter filter;

    /* passages.c */
    TAILQ_HEAD(, passage) passages; /* The requests that await a reply from the other side, oldest first. */
    size_t passages_to_editor;
    char *latest_session; /* The one that the user opened or prompted last, or NULL. */
    bool has_heard_editor;
    char *failure; /* Why the agent is gone; every request of the editor's gets it. */
};

/* The handlers' context is the relay. */
extern const struct rpc_method methods_for_editor[], methods_for_agent[];

/* The session in which Postern speaks to the user. NULL if there is none yet. */
const char *relay_session(const struct relay *relay);
void relay_tell_user(const struct relay *relay, const char *text);
/* Fails the editor's requests with relay->failure, and withdraws the agent's. */
void relay_end_passages(struct relay *relay);
