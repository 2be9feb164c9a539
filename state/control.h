/* state/control.h: the socket through which `postern approvals` reaches a live session.
 *
 * It is STATE/control/SESSION, and exists from the session's first ask. No sandbox has the state folder, the
 * folder is its owner's alone, and a peer that is another user is turned away. A connection carries one
 * request and one reply. The actions are list, answer, grants and revoke; a reply with "error" and "code" is
 * a failure.
 */
#pragma once

#include <sys/un.h>

char *control_folder(void); /* The caller owns it. */
struct sockaddr_un control_address(int folder, const char *session);
