/* workspace/broker/broker.h: the process that makes a call's writes for it.
 *
 * Runs in:   postern-workspace, in the call's view, as the command's user, with no capability and no network.
 *            Beyond that view it has only the descriptors of common/broker.h.
 * Distrusts: every system call that it is handed.
 * Promises:  nothing reaches a root unjudged or unrecorded. If it dies, postern-sandbox ends the call.
 */
#pragma once

int broker_main(int argc, char **argv);
