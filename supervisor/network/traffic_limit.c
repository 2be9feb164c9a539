/* max_upload_mb: what a session has sent to the hosts of each rule that has a limit.
 *
 * The kernel's count is added when a connection ends. Meanwhile the proxy stops it at the limit. */
#include "supervisor/network/connection.h"

/* By the rule's pattern, so that they outlast a reload. A process has one session. */
static struct map bytes_sent;

struct metering {
    struct strings counted; /* Two rules with one pattern share a count. */
    uint64_t adding;
    cJSON *meters;
};

static bool visit_rule(void *context, const void *value)
{
    struct metering *metering = context;
    const struct network_rule *rule = value;
    const uint64_t limit = (uint64_t)rule->max_upload_mb << 20;

    if (limit == 0)
        return false;
    if (!map_get(&bytes_sent, rule->text))
        map_put(&bytes_sent, rule->text, NEW(uint64_t));

    uint64_t *sent = map_get(&bytes_sent, rule->text);
    scoped_text name = text_format("%s %u", rule->text, rule->max_upload_mb);

    *sent += strings_contain(&metering->counted, rule->text) ? 0 : metering->adding;
    strings_add(&metering->counted, rule->text);
    metering->meters = metering->meters ? metering->meters : cJSON_CreateObject();
    json_set_integer(metering->meters, name, *sent < limit ? (int64_t)(limit - *sent) : 0);
    return false;
}

cJSON *connection_meters(const struct connection *connection, uint64_t adding)
{
    const struct network_rules *rules = &live_policy_current(connection->network->policy)->network.allow;
    struct metering metering = {.adding = adding};

    if (connection->via != VIA_PORT) {
        pattern_index_find(&rules->whole, &connection->host, connection->port, visit_rule, &metering);
        pattern_index_find(&rules->narrow, &connection->host, connection->port, visit_rule, &metering);
    }
    strings_free(&metering.counted);
    return metering.meters;
}

bool connection_is_over_limit(const struct connection *connection)
{
    scoped_json meters = connection_meters(connection, 0);
    const cJSON *meter;

    cJSON_ArrayForEach(meter, meters)
        if (json_integer(meters, meter->string, 0) == 0)
            return true;
    return false;
}
