/* A program may write and exit before its connection has even been dialled. Outside a sandbox those bytes
 * would arrive, so the end of a call waits a moment for them. */
#include "common/loop.h"
#include "supervisor/network/network.h"
#include "supervisor/network/state.h"

struct network_drain {
    struct network *network;
    struct call *call;
    struct timer *end;
    void (*on_drained)(void *context);
    void *context;
    int extensions;
};

void drains_cancel(struct network *network, const struct call *call)
{
    struct network_drain *drain = map_delete(&network->drains, &call->serial, sizeof call->serial);

    if (drain)
        timer_close(drain->end);
    free(drain);
}

static void on_end(void *context)
{
    const struct network_drain drain = *(struct network_drain *)context;

    drains_cancel(drain.network, drain.call);
    drain.on_drained(drain.context);
}

int drains_on_drained(void *context, struct message *message, UNUSED struct error *err)
{
    struct network *network = context;
    const uint64_t serial = (uint64_t)json_integer(message->body, "call", 0);
    struct network_drain *drain = map_find(&network->drains, &serial, sizeof serial);
    const bool has_more = json_flag(message->body, "more");

    if (drain)
        timer_start(drain->end,
                    has_more && drain->extensions++ < NETPROXY_DRAIN_CHECKS_MAX ? NETPROXY_DRAIN_MS : 0);
    return 0;
}

void drains_end_all(struct network *network)
{
    MAP_FOREACH(entry, &network->drains)
        timer_start(((struct network_drain *)entry->value)->end, 0);
}

bool network_drain_call(struct network *network, struct call *call, void (*on_drained)(void *context),
                        void *context)
{
    if (!network->proxy && (!listeners_have_client(network, call) || !proxy_process_ensure(network)))
        return false;

    struct network_drain *drain = NEW(struct network_drain);
    cJSON *message = json_typed("drain");

    *drain = (struct network_drain){network, call, timer_new(uv_default_loop(), on_end, drain), on_drained,
                                    context};
    timer_start(drain->end, NETPROXY_DRAIN_MS);
    map_store(&network->drains, &call->serial, sizeof call->serial, drain);
    json_set_integer(message, "environment", (int64_t)call->environment->serial);
    json_set_integer(message, "call", (int64_t)call->serial);
    json_set_flag(message, "ownerless",
                  TAILQ_FIRST(&call->environment->calls) == call && !TAILQ_NEXT(call, link));
    proxy_process_tell(network, message, -1);
    return true;
}
