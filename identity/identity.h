/* identity/identity.h: using the user's ssh and signing keys for git, which runs in a sandbox without them.
 * This folder's one public header.
 *
 * Git runs postern-git in place of ssh, ssh-keygen and gpg. That stub connects to its call's port, and the
 * supervisor starts one postern-identity for the connection. A confined child of that reads all that the stub
 * sends. The parent has the user's rights, and runs the user's program once the supervisor has agreed.
 *
 *   to it:    serve {workspace, writable} [the connection]
 *   from it:  proxy                                 answered with a socket to the call's proxy
 *             host {host, port}                     for a host that ssh reaches through a jump host
 *             use {use, remote, subject, refs}      the `identity` ask
 *   to it:    reply {error}, for each
 *
 * Closing the channel ends the user's program.
 */
#pragma once

#define IDENTITY_PROGRAM "postern-identity"
#define IDENTITY_STUB "postern-git"
#define IDENTITY_STUB_INSIDE "/.postern/" IDENTITY_STUB
