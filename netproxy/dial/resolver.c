/* getaddrinfo can't be interrupted, so each name is looked up on a thread that nobody waits for.
 * None queues behind another, which may hang; the limit on open connections bounds their number. */
#include "netproxy/dial/resolver.h"

#include <errno.h>
#include <netdb.h>
#include <resolv.h>
#include <sys/queue.h>

#include "common/fd.h"
#include "common/map.h"
#include "common/work.h"

enum {
    RECORDS_MAX = 16 * 1024
};

/* One name, and everyone who waits for it. Its thread writes only `error` and `found`. */
struct search {
    struct host host;
    TAILQ_HEAD(, lookup) lookups;
    int error;
    struct addresses found;
};

struct lookup {
    struct search *search;
    lookup_handler *on_found;
    void *context;
    TAILQ_ENTRY(lookup) link;
};

static struct map searches; /* By name. */

static void run_search(void *context)
{
    struct search *search = context;
    struct addresses *found = &search->found;
    struct addrinfo *list = NULL;

    search->error =
        getaddrinfo(search->host.text, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &list);
    for (const struct addrinfo *each = list; each && found->count < ADDRESSES_MAX; each = each->ai_next)
        found->count += address_from_socket(each->ai_addr, &found->items[found->count]);
    if (list)
        freeaddrinfo(list);
}

static void on_searched(void *context)
{
    struct search *search = context;
    struct error why;

    map_remove(&searches, search->host.text);
    error_record(&why, ERROR_AS_WRITTEN, EHOSTUNREACH, "look up %s: %s", search->host.text,
                 gai_strerror(search->error ? search->error : EAI_NONAME));
    for (struct lookup *lookup; (lookup = TAILQ_FIRST(&search->lookups));) {
        const struct lookup told = *lookup; /* NOLINT(*.Malloc): it misreads TAILQ_REMOVE. */

        lookup_cancel(lookup);
        told.on_found(told.context, search->found.count ? &search->found : NULL, &why);
    }
    free(search);
}

struct lookup *lookup_start(const struct host *host, lookup_handler *on_found, void *context)
{
    struct search *search = map_get(&searches, host->text);
    struct lookup *lookup = NEW(struct lookup);

    if (!search) {
        search = NEW(struct search);
        *search = (struct search){.host = *host, .error = EAI_AGAIN};
        TAILQ_INIT(&search->lookups);
        map_put(&searches, host->text, search);
        work_start(run_search, on_searched, search);
    }
    *lookup = (struct lookup){search, on_found, context};
    TAILQ_INSERT_TAIL(&search->lookups, lookup, link);
    return lookup;
}

void lookup_cancel(struct lookup *lookup)
{
    if (lookup)
        TAILQ_REMOVE(&lookup->search->lookups, lookup, link);
    free(lookup);
}

struct query {
    char *name;
    int socket;
};

static void run_query(void *context)
{
    const struct query *query = context;
    unsigned char answer[RECORDS_MAX] = {0};
    const int length =
        res_query(query->name, ns_c_in, query->name[0] == '_' ? ns_t_srv : ns_t_txt, answer, sizeof answer);

    if (length < 0 ? h_errno == NO_DATA || h_errno == HOST_NOT_FOUND : length <= RECORDS_MAX)
        send(query->socket, answer, length < 0 ? NS_HFIXEDSZ : (size_t)length, MSG_NOSIGNAL);
}

static void on_queried(void *context)
{
    struct query *query = context;

    fd_drop(&query->socket);
    free(query->name);
    free(query);
}

int lookup_records(const char *name, struct error *err)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0)
        return error_set(err, errno, "look up %s", name);

    struct query *query = NEW(struct query);

    *query = (struct query){text_copy(name), ends[0]};
    work_start(run_query, on_queried, query);
    return ends[1];
}
