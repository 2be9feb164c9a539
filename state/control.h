/* state/control.h: the socket through which `postern approvals` and `postern exec` reach a live session.
 *
 * It is STATE/control/SESSION, and lasts as long as the session. No sandbox has the state folder, the
 * folder is its owner's alone, and a peer that is another user is turned away. A connection carries one
 * request and one reply. The actions are list, answer, grants and revoke; a reply with "error" and "code" is
 * a failure.
 *
 * The action exec is answered with the session's workspace, and the connection then carries one call:
 *   to the session    command {words, workdir, and the members of struct stream_plan}, signal {signal}
 *   from it           started [the pipes, then the terminal], stopped, closed {status, notes, failure}
 */
#pragma once

#include <sys/un.h>

char *control_folder(void); /* The caller owns it. */
struct sockaddr_un control_address(int folder, const char *session);
