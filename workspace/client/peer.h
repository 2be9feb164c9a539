/* workspace/client/peer.h: one postern-workspace process, heard from the loop or waited for. */
#pragma once

#include "common/loop.h"
#include "common/message.h"
#include "workspace/workspace.h"

/* Borrows the message, which is NULL when the peer has gone. It may close the peer. */
typedef void peer_handler(void *context, const struct message *message);

/* A zeroed peer is closed. */
struct peer {
    bool is_open;
    int socket;
    struct message_reader reader;
    struct watch *watch;
    struct timer *backlog; /* For messages that were read along with an earlier one. */
    peer_handler *on_message;
    void *context;
};

/* Starts `postern-workspace ROLE`, and returns the socket to it. */
int peer_spawn(const char *role, bool prints, struct error *err);

void peer_open(struct peer *peer, uv_loop_t *loop, int socket, peer_handler *on_message, void *context);
void peer_say(struct peer *peer,
              cJSON *body); /* Takes the body. A peer that has gone shows when it is heard. */
/* Runs the handler for the next message. Returns false if none came in time. */
bool peer_wait(struct peer *peer, int timeout_ms);
void peer_close(struct peer *peer);
/* Closes it once the peer has closed its own end too. No handler runs. */
void peer_hang_up(struct peer *peer, int timeout_ms);

/* Passes an "event" message on, and returns whether it was one. */
bool peer_relay_event(const struct message *message, workspace_event_handler *on_event, void *context);
