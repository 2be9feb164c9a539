/* supervisor/calls/exec.h: the session's side of `postern exec`, as state/control.h describes it. */
#pragma once

/* Takes the socket of a client, which is the user's own. The context is the session's struct environments. */
void exec_adopt(void *context, int socket);
