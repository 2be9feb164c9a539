/* getaddrinfo can't be interrupted, so each name is looked up on a thread that nobody waits for.
 * None queues behind another, which may hang; the limit on open connections bounds their number. */
#include "supervisor/dial/resolver.h"

#include <ifaddrs.h>
#include <netdb.h>
#include <sys/queue.h>

#include "common/clock.h"
#include "common/map.h"
#include "common/memory.h"
#include "supervisor/base/work.h"

enum {
    FOUND_FOR_MS = 5000,
    OWN_FOR_MS = 1000,
};

/* One name, and everyone who waits for it. Its thread writes only `error` and `found`. */
struct search {
    struct host host;
    TAILQ_HEAD(, lookup) lookups;
    int error;
    struct addresses found;
    uint64_t until;
};

struct lookup {
    struct search *search;
    lookup_handler *on_found;
    void *context;
    TAILQ_ENTRY(lookup) link;
};

/* Both are by name. The oldest results come first. */
static struct map searches, recent;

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
    search->until = clock_steady_ms() + FOUND_FOR_MS;
    free(search->found.count ? map_put(&recent, search->host.text, search) : search);
}

static const struct search *find_recent(const char *name)
{
    while (recent.first && ((struct search *)recent.first->value)->until <= clock_steady_ms())
        free(map_remove(&recent, recent.first->key));
    return map_get(&recent, name);
}

struct lookup *lookup_start(const struct host *host, lookup_handler *on_found, void *context,
                            struct addresses *ret)
{
    const struct search *known = find_recent(host->text);

    if (host->is_address || known) {
        *ret = known ? known->found : (struct addresses){1, {host->address}};
        return NULL;
    }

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

bool address_is_own(const struct address *address)
{
    static struct ifaddrs *interfaces;
    static uint64_t known_until;
    const struct address unwrapped = address_unwrap(address);

    if (clock_steady_ms() >= known_until) {
        freeifaddrs(TAKE(interfaces));
        if (getifaddrs(&interfaces) < 0)
            return true;
        known_until = clock_steady_ms() + OWN_FOR_MS;
    }
    for (const struct ifaddrs *each = interfaces; each; each = each->ifa_next) {
        struct address own;

        if (each->ifa_addr && address_from_socket(each->ifa_addr, &own) &&
            (address_equal(&own, address) || address_equal(&own, &unwrapped)))
            return true;
    }
    return false;
}
