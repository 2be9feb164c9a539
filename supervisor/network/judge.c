/* The path of one connection, from the bottom of this file to its top: the host is decided, then the request,
 * then each address; the verdict is recorded; and only then is a socket dialled and handed over. */
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "common/fd.h"
#include "policy/request.h"
#include "supervisor/network/credentials.h"

static const struct policy *policy_of(const struct connection *connection)
{
    return live_policy_current(connection->network->policy);
}

static const struct grants *grants_of(const struct connection *connection)
{
    return live_policy_grants(connection->network->policy);
}

static struct network_request question(struct connection *connection)
{
    return (struct network_request){connection->environment, connection->call, &connection->host,
                                    connection->port, .program = connection->program};
}

/* The command that would let a refused connection through. The caller owns it. */
static char *cure_for(const struct connection *connection, const struct approval *verdict, bool is_private)
{
    char endpoint[ENDPOINT_SIZE];

    endpoint_format(&connection->host, connection->port, endpoint);

    scoped_text word = shell_quote((const char *[]){endpoint, NULL});

    if (*verdict->grant)
        return text_format("postern approvals revoke %s", verdict->grant);
    if (text_equal(verdict->by, "rule"))
        return text_format("remove the deny rule that `postern policy explain %s` shows", word);
    if (policy_locks(policy_of(connection), "network.allow"))
        return text_copy("ask your administrator, as " SYSTEM_POLICY " locks the network rules");
    if (host_is_localhost(&connection->host))
        return text_format("add --host-port %u", connection->port);
    return text_format("postern policy allow %s%s", word, is_private ? " --private" : "");
}

static void deny(struct connection *connection, const struct approval *verdict, bool is_private)
{
    scoped_text cure = cure_for(connection, verdict, is_private);

    connection_deny(connection, verdict, cure);
}

/* For a refusal that the approval table had no part in. */
static struct approval refusal_from(struct connection *connection, const struct decision *decision)
{
    const struct network_request request = question(connection);
    struct approval verdict = {.by = decided_by_name(decision->by)};

    snprintf(verdict.reason, sizeof verdict.reason, "%s", decision->reason);
    snprintf(verdict.rule, sizeof verdict.rule, "%s", decision->rule ? decision->rule : "");
    snprintf(verdict.grant, sizeof verdict.grant, "%s", decision->grant ? decision->origin : "");
    if (decision->by == BY_RULE)
        approvals_report_refusal(connection->network->approvals, &request, decision->reason);
    return verdict;
}

/* ---- Handing over */

static bool hand_over(struct connection *connection, int socket)
{
    cJSON *message = connection_message(connection, "allowed");

    json_set_flag(message, "inspect", connection->inspected);
    json_set_flag(message, "forwarded", connection->forwarded);
    json_set(message, "meters", connection_meters(connection, 0));
    json_set_text(message, "path", connection->request.path);
    json_set(message, "credentials", TAKE(connection->request.credentials));

    const bool went = proxy_process_tell(connection->network, message, socket);

    connection_request_clear(connection);
    return went;
}

/* Takes `socket`, which is -1 after a failure. */
static void deliver(struct connection *connection, int socket, const char *failure)
{
    connection->socket = socket;
    if (socket < 0 || !hand_over(connection, socket))
        connection_fail(connection, failure ? failure : "Postern has run out of descriptors");
}

static void on_dialled(void *context, const struct dial_result *result)
{
    struct connection *connection = context;
    bool is_checked = connection->through_upstream || result->socket < 0;

    connection->peer = result->addresses.items[0];
    for (size_t i = 0; i < connection->addresses.count; i++)
        is_checked |= address_equal(&connection->addresses.items[i], &connection->peer);
    if (!is_checked)
        fd_drop(&(int){result->socket});
    deliver(connection, is_checked ? result->socket : -1,
            is_checked ? result->failure : "the address that answered was not one of those checked");
}

static void on_records(void *connection, const struct dial_result *result)
{
    scoped_fd answer = result->socket;

    if (answer >= 0 && hand_over(connection, answer))
        connection_end(connection, NULL);
    else
        deliver(connection, -1, result->failure);
}

static struct dial *dial_for(struct connection *connection,
                             void (*on_done)(void *, const struct dial_result *))
{
    connection->dial = (struct dial){on_done, connection};
    return &connection->dial;
}

static void dial_inside(struct connection *connection);

/* "localhost" may mean either address. */
static void on_dialled_inside(void *context, int socket, const struct error *why)
{
    struct connection *connection = context;

    connection->dials_inside = false;
    if (socket < 0 && address_is_ipv4(&connection->peer)) {
        connection->peer = connection->addresses.items[1];
        dial_inside(connection);
    } else {
        deliver(connection, socket, why ? why->text : NULL);
    }
}

static void dial_inside(struct connection *connection)
{
    char address[ADDRESS_SIZE];

    address_format(&connection->peer, address);
    connection->dials_inside = true;
    sandbox_socket(connection->environment->sandbox, address, connection->port, false, on_dialled_inside,
                   connection);
}

static bool is_plain_http(const struct connection *connection)
{
    return connection->request.details && !json_flag(connection->request.details, "tls");
}

static const struct upstream *upstream_of(const struct connection *connection)
{
    return upstream_for(policy_of(connection), &connection->host, connection->port,
                        is_plain_http(connection));
}

static void dial_upstream(struct connection *connection)
{
    const struct connection_request *request = &connection->request;
    const struct upstream *upstream = upstream_of(connection);

    /* Most company proxies refuse a tunnel to port 80. */
    connection->forwarded = is_plain_http(connection) && !json_flag(request->details, "upgrade") &&
                            strcasecmp(request->method, "TRACE") != 0;
    if (connection->forwarded)
        json_set_text(request->details, "path", request->path);
    if (upstream)
        dial_name(dial_for(connection, on_dialled), &connection->host, connection->port, upstream,
                  connection->forwarded ? json_copy(request->details) : NULL);
    else
        connection_fail(connection, "the upstream proxy has just left the policy");
}

/* Returns false if that was the end of the connection. */
static bool record_allow(struct connection *connection)
{
    if (connection_record(connection, connection->verdict) < 0) {
        connection_deny_by_system(connection, REFUSAL_DENIED, "the audit log can't be written");
        return false;
    }
    free(TAKE(connection->verdict));
    if (connection->deserted) {
        connection_end(connection, NULL);
        return false;
    }
    connection->allowed = true;
    return true;
}

static void allow(struct connection *connection)
{
    if (!record_allow(connection))
        return;
    if (connection->socket >= 0)
        hand_over(connection, -1);
    else if (connection->leads_in)
        dial_inside(connection);
    else if (connection->through_upstream)
        dial_upstream(connection);
    else
        dial_addresses(dial_for(connection, on_dialled), &connection->host, connection->port,
                       &connection->addresses);
}

static void keep_verdict(struct connection *connection, const struct approval *verdict)
{
    connection->verdict = connection->verdict ? connection->verdict : NEW(struct approval);
    *connection->verdict = *verdict;
}

static void ask(struct connection *connection, const struct network_request *request,
                approval_handler *on_verdict)
{
    struct approval verdict;

    connection->waiter =
        approvals_ask_network(connection->network->approvals, request, on_verdict, connection, &verdict);
    if (connection->waiter)
        connection_tell(connection, "held");
    else
        on_verdict(connection, &verdict);
}

/* ---- Addresses */

static void on_private_verdict(void *context, const struct approval *verdict)
{
    struct connection *connection = context;

    connection->waiter = NULL;
    keep_verdict(connection, verdict);
    if (verdict->allowed)
        allow(connection);
    else
        deny(connection, verdict, true);
}

/* A person sees one address, and only that one is dialled. */
static void ask_about_address(struct connection *connection, const struct address *address)
{
    struct network_request request = question(connection);

    connection->addresses = (struct addresses){1, {*address}};
    request.address = address;
    request.address_is_own = address_is_own(address);
    if (connection->host.is_address && connection->verdict->private)
        allow(connection);
    else
        ask(connection, &request, on_private_verdict);
}

static void refuse_by(struct connection *connection, const struct decision *decision)
{
    const struct approval verdict = refusal_from(connection, decision);
    scoped_text cure = decision->by == BY_SYSTEM ? NULL : cure_for(connection, &verdict, false);

    connection_deny(connection, &verdict, cure);
}

/* A deny rule for one address refuses the name. An address that only lacks permission is left out. */
static void judge_addresses(struct connection *connection, const struct addresses *found)
{
    struct addresses usable = {0};
    const struct address *needs_asking = NULL;
    struct decision refusal = {.by = BY_SYSTEM};

    for (const struct address *address = found->items; address < found->items + found->count; address++) {
        const struct decision decision =
            decide_address(policy_of(connection), grants_of(connection), &connection->host, connection->port,
                           connection->program, address, address_is_own(address));

        if (decision.verdict == VERDICT_ALLOW)
            usable.items[usable.count++] = *address;
        else if (decision.verdict == VERDICT_ASK &&
                 (!needs_asking || (address_is_ipv4(address) && !address_is_ipv4(needs_asking))))
            needs_asking = address;
        else if (decision.verdict == VERDICT_DENY && refusal.by == BY_SYSTEM)
            refusal = decision;
    }
    if (refusal.by != BY_SYSTEM || (usable.count == 0 && !needs_asking)) {
        refuse_by(connection, &refusal);
    } else if (usable.count == 0) {
        ask_about_address(connection, needs_asking);
    } else {
        connection->addresses = usable;
        allow(connection);
    }
}

static void on_found(void *connection, const struct dial_result *result)
{
    fd_drop(&(int){result->socket});
    if (!result->failure)
        judge_addresses(connection, &result->addresses);
    else if (record_allow(connection))
        connection_fail(connection, result->failure);
}

static void find_addresses(struct connection *connection)
{
    if (connection->socket < 0)
        connection->through_upstream = upstream_of(connection);
    if (connection->through_upstream && !connection->host.is_address)
        allow(connection); /* The upstream proxy looks the name up, so there is no address to check. */
    else if (connection->socket < 0 || connection->through_upstream)
        dial_look_up(dial_for(connection, on_found), &connection->host);
    else
        judge_addresses(connection, &(struct addresses){1, {connection->peer}});
}

/* ---- The request, and the host */

static bool authority_matches(const struct connection *connection)
{
    const char *authority = json_text_or(connection->request.details, "authority", "");
    struct host host;
    uint16_t port;
    struct error err;

    return endpoint_parse(authority, strlen(authority), connection->port, &host, &port, &err) >= 0 &&
           host_equal(&host, &connection->host) && port == connection->port;
}

/* A server may go by any of the request's methods, so each must pass. One that fails becomes its method. */
static struct decision decide_methods(struct connection *connection)
{
    struct connection_request *request = &connection->request;
    struct decision decision = decide_request(policy_of(connection), &connection->host, connection->port,
                                              connection->program, request->method, request->path);
    const cJSON *method;

    cJSON_ArrayForEach(method, json_get(request->details, "overrides")) {
        if (decision.verdict != VERDICT_ALLOW)
            break;
        decision = decide_request(policy_of(connection), &connection->host, connection->port,
                                  connection->program, method->valuestring, request->path);
        if (decision.verdict != VERDICT_ALLOW)
            snprintf(request->method, sizeof request->method, "%s", method->valuestring);
    }
    return decision;
}

static void judge_request(struct connection *connection)
{
    struct connection_request *request = &connection->request;
    const char *target = json_text(request->details, "target");
    struct error err;

    if (request_path_normalise(target, strlen(target), &request->path, &err) < 0) {
        connection_deny_by_system(connection, REFUSAL_DENIED, "%s", err.text);
        return;
    }
    if (!authority_matches(connection)) {
        connection_deny_by_system(connection, REFUSAL_DENIED,
                                  "the request's Host header is missing, or names another host");
        return;
    }

    const struct decision decision = decide_methods(connection);

    if (decision.verdict == VERDICT_ALLOW) {
        login_judge(connection, find_addresses);
        return;
    }

    const struct approval verdict = refusal_from(connection, &decision);

    connection_deny(connection, &verdict, "change the host's `methods` or `paths` in the policy");
}

static void on_host_verdict(void *context, const struct approval *verdict)
{
    struct connection *connection = context;
    const struct host *host = &connection->host;

    connection->waiter = NULL;
    if (!verdict->allowed) {
        deny(connection, verdict,
             host->is_address &&
                 (address_classify(&host->address) != ADDRESS_PUBLIC || address_is_own(&host->address)));
        return;
    }
    keep_verdict(connection, verdict);
    if (connection->via == VIA_DNS) {
        scoped_text name = text_format("%s%s", dns_services[connection->query].labels, host->text);

        if (record_allow(connection))
            dial_records(dial_for(connection, on_records), name);
        return;
    }

    const bool is_narrow = policy_inspects(policy_of(connection), host, connection->port);

    connection->inspected = is_narrow || credential_is_for(connection) || git_helper_is_for(connection);
    if (is_narrow && !connection->network->inspects_all)
        connection_deny_by_system(
            connection, REFUSAL_DENIED,
            "its `methods` or `paths` rule is newer than this session, which can't inspect; start another");
    else if (connection_is_over_limit(connection))
        connection_deny_by_system(connection, REFUSAL_DENIED,
                                  "the session has reached this host's max_upload_mb");
    else if (connection->inspected && connection->request.details)
        judge_request(connection);
    else
        find_addresses(connection);
}

/* Looks for a deny rule or grant that names the host, or one of its addresses. */
static bool find_deny(const struct connection *connection, struct decision *ret)
{
    for (size_t i = 0; !connection->leads_in && i <= connection->addresses.count; i++) {
        struct host host = connection->host;

        if (i > 0)
            host_from_address(&connection->addresses.items[i - 1], &host);
        *ret = decide_host_for(policy_of(connection), grants_of(connection), &host, connection->port,
                               connection->program);
        if (ret->verdict == VERDICT_DENY && (ret->by == BY_RULE || ret->by == BY_GRANT))
            return true;
    }
    return false;
}

/* The user named the port, and only a deny can stand against that. */
static void judge_port(struct connection *connection)
{
    static const struct addresses loopback = {2, {{{[10] = 0xff, 0xff, 127, 0, 0, 1}}, {{[15] = 1}}}};
    struct approval verdict = {.allowed = true, .by = "rule"};
    struct decision decision;

    connection->addresses = loopback;
    if (find_deny(connection, &decision)) {
        refuse_by(connection, &decision);
        return;
    }
    snprintf(verdict.reason, sizeof verdict.reason, "the port is in %s",
             connection->leads_in ? "publish" : "host_ports");
    keep_verdict(connection, &verdict);
    connection->peer = loopback.items[0];
    allow(connection);
}

/* Behind an upstream proxy, captured traffic for port 80 must be read as HTTP. Each request then opens a
 * connection. */
static bool must_wait_for_request(const struct connection *connection)
{
    return connection->via == VIA_CAPTURE && connection->port == 80 && !connection->request.details &&
           upstream_of(connection);
}

void connection_judge(struct connection *connection)
{
    if (connection->client_port && !connection->leads_in && !connection->allowed && !connection->program)
        connection->program = connection_find_program(connection);

    const struct network_request request = question(connection);

    if (connection->via == VIA_PORT) {
        judge_port(connection);
    } else if (must_wait_for_request(connection)) {
        connection->inspected = true;
        hand_over(connection, -1);
        connection_end(connection, NULL);
    } else {
        ask(connection, &request, on_host_verdict);
    }
}

static const char *why_withdrawn(const struct connection *connection)
{
    if (find_deny(connection, &(struct decision){0}))
        return "it is now denied";
    if (connection->via == VIA_PORT)
        return NULL;
    if (!connection->inspected && connection->via != VIA_DNS &&
        policy_inspects(policy_of(connection), &connection->host, connection->port))
        return "its host now has a `methods` or `paths` rule";
    return approvals_why_withdrawn(connection->network->approvals, &connection->host, connection->port,
                                   connection->program);
}

void connections_cut(void *network)
{
    for (struct map_entry *entry = ((struct network *)network)->connections.first, *later; entry;
         entry = later) {
        struct connection *connection = entry->value;
        const char *reason = connection->allowed || connection->verdict ? why_withdrawn(connection) : NULL;

        later = entry->later;
        if (reason && connection->allowed)
            connection_refuse(connection, REFUSAL_CUT, reason, NULL);
        else if (reason)
            connection_deny_by_system(connection, REFUSAL_DENIED, "%s", reason);
    }
}
