#include "supervisor/approvals/preapprovals.h"

enum {
    PREAPPROVALS_MAX = 1024 /* Past this the oldest goes, and its host would be reviewed again. */
};

struct preapproval {
    struct pattern hosts;
    char *agent;
    uint64_t asked_by, used_by; /* Calls' serial numbers; 0 while it is unused. */
    struct answer answer;
    TAILQ_ENTRY(preapproval) link;
};

/* Keeps the newest `most`, but for those that the call `ended` has used. */
static void drop(struct preapprovals *preapprovals, size_t most, uint64_t ended)
{
    size_t count = 0;

    for (struct preapproval *preapproval = TAILQ_FIRST(preapprovals), *older; preapproval;
         preapproval = older) {
        older = TAILQ_NEXT(preapproval, link);
        if (++count > most || (ended && preapproval->used_by == ended)) {
            TAILQ_REMOVE(preapprovals, preapproval, link);
            free(preapproval->agent);
            free(preapproval);
        }
    }
}

void preapprovals_issue(struct preapprovals *preapprovals, const struct access_request *permission,
                        const struct answer *answer)
{
    for (size_t i = 0; i < permission->hosts.count; i++) {
        struct pattern hosts;
        struct error err;

        if (pattern_parse(permission->hosts.items[i], PORTS_WEB, &hosts, &err) < 0)
            continue;

        struct preapproval *preapproval = NEW(struct preapproval);

        *preapproval = (struct preapproval){.hosts = hosts,
                                            .agent = text_copy(permission->call->agent),
                                            .asked_by = permission->call->serial,
                                            .answer = *answer};
        TAILQ_INSERT_HEAD(preapprovals, preapproval, link);
    }
    drop(preapprovals, PREAPPROVALS_MAX, 0);
}

const struct answer *preapprovals_redeem(struct preapprovals *preapprovals,
                                         const struct access_request *connection)
{
    const struct call *call = connection->call;
    struct preapproval *preapproval, *unused = NULL;

    if (!call)
        return NULL;
    TAILQ_FOREACH(preapproval, preapprovals, link) {
        if (!pattern_matches(&preapproval->hosts, &connection->host, connection->port))
            continue;
        if (preapproval->used_by == call->serial)
            return &preapproval->answer;
        if (!preapproval->used_by && preapproval->asked_by < call->serial &&
            text_equal(preapproval->agent, call->agent))
            unused = preapproval;
    }
    if (!unused)
        return NULL;
    unused->used_by = call->serial;
    return &unused->answer;
}

void preapprovals_end_call(struct preapprovals *preapprovals, uint64_t call)
{
    drop(preapprovals, SIZE_MAX, call);
}

void preapprovals_free(struct preapprovals *preapprovals)
{
    drop(preapprovals, 0, 0);
}
