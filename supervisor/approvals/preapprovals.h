/* supervisor/approvals/preapprovals.h: hosts that the guardian allowed ahead of their use.
 *
 * A permission request is for later calls, but the guardian can only allow once. So each of its hosts gets a
 * preapproval in place of a grant, which serves one later call of the agent that asked: the first to connect.
 */
#pragma once

#include "supervisor/approvals/access_request.h"

struct preapprovals;

TAILQ_HEAD(preapprovals, preapproval);

void preapprovals_issue(struct preapprovals *preapprovals, const struct access_request *permission,
                        const struct answer *answer);
/* The guardian's answer, if a preapproval covers this connection; else NULL. */
const struct answer *preapprovals_redeem(struct preapprovals *preapprovals,
                                         const struct access_request *connection);
void preapprovals_end_call(struct preapprovals *preapprovals, uint64_t call);
void preapprovals_free(struct preapprovals *preapprovals);
