#include "policy/file/review.h"

#include <string.h>

#include "common/buffer.h"
#include "policy/describe.h"

enum {
    WIDE_IPV4_BITS = ADDRESS_IPV4_OFFSET + 8,
    WIDE_IPV6_BITS = 16,
    PREFIX_WORDS_COMPARED = 8,
};

static bool is_very_wide(const struct pattern *pattern)
{
    switch (pattern->kind) {
    case PATTERN_NAME:
        return false;
    case PATTERN_BELOW:
    case PATTERN_AT_AND_BELOW:
        return !strchr(pattern->host.text, '.');
    case PATTERN_NETWORK:
        return pattern->bits < (address_is_ipv4(&pattern->host.address) ? WIDE_IPV4_BITS : WIDE_IPV6_BITS);
    case PATTERN_ANY:
        break;
    }
    return true;
}

static void review_reach(const struct network_rule *rule, const struct pattern *pattern, const char *origin,
                         struct diagnostics *diagnostics)
{
    const struct host *host = &pattern->host;
    const enum address_class class = host->is_address ? address_classify(&host->address) : ADDRESS_PUBLIC;

    if (is_very_wide(pattern)) {
        diagnostics_add(diagnostics, DIAGNOSTIC_ADVICE, origin,
                        "allow \"%s\" is very wide: anyone can have a host there, and be sent the workspace",
                        rule->text);
    } else if (host_is_localhost(host) && !(host->is_address && rule->private)) {
        scoped_text port = pattern->ports == PORTS_ONE ? text_format("%u", pattern->port) : text_copy("PORT");

        diagnostics_add(
            diagnostics, DIAGNOSTIC_WARNING, origin,
            "allow \"%s\" can never match, as the sandbox has a localhost of its own; to reach this "
            "machine's, use --host-port %s or network.host_ports",
            rule->text, port);
    } else if (class == ADDRESS_PRIVATE && !rule->private) {
        diagnostics_add(
            diagnostics, DIAGNOSTIC_WARNING, origin,
            "allow \"%s\" names a private address, so it needs to be marked private (\"private\": true, "
            "--allow-private, or --private for a grant)",
            rule->text);
    } else if (class == ADDRESS_LINK_LOCAL && !pattern_is_one_address(pattern)) {
        diagnostics_add(diagnostics, DIAGNOSTIC_WARNING, origin,
                        "allow \"%s\" can never match, as a link-local address needs a rule of its own",
                        rule->text);
    }
}

void policy_review_allow(const struct policy *policy, const struct network_rule *rule,
                         struct diagnostics *diagnostics)
{
    scoped_text origin = network_rule_origin(rule);
    struct pattern pattern;
    struct error err;

    if (pattern_parse(rule->text, PORTS_WEB, &pattern, &err) < 0)
        return;

    const struct network_rule *deny = pattern_index_find_cover(&policy->network.deny.whole, &pattern);

    deny = deny && deny->programs.count == 0 ? deny : NULL;

    const struct network_rule *narrow =
        network_rule_is_narrow(rule) ? NULL
                                     : pattern_index_find_cover(&policy->network.allow.narrow, &pattern);
    scoped_text other_origin = deny || narrow ? network_rule_origin(deny ? deny : narrow) : NULL;

    if (deny)
        diagnostics_add(
            diagnostics, DIAGNOSTIC_WARNING, origin,
            "allow \"%s\" can never match, as deny \"%s\" (%s) covers it and a deny always wins%s",
            rule->text, deny->text, other_origin,
            deny->text[0] == '*' && !strchr(deny->text, '.')
                ? "; to refuse the rest, set \"default\": \"deny\""
                : "");
    else if (narrow && !rule->private)
        diagnostics_add(diagnostics, DIAGNOSTIC_WARNING, origin,
                        "allow \"%s\" is still held to the methods and paths of \"%s\" (%s)", rule->text,
                        narrow->text, other_origin);
    else
        review_reach(rule, &pattern, origin, diagnostics);
}

/* Looks the rule's shorter prefixes up among the strictest rules so far, and enters the rule itself. */
static const struct command_rule *find_stricter(struct map *strictest, struct command_rule *rule)
{
    const struct command_rule *stricter = NULL, *known = NULL;
    scoped_buffer words = {0};

    for (size_t i = 0; i < rule->prefix.count; i++) {
        if (i == PREFIX_WORDS_COMPARED)
            return stricter;
        buffer_append(&words, rule->prefix.items[i], strlen(rule->prefix.items[i]) + 1);
        known = map_find(strictest, words.data, words.length);
        if (known && known->verdict > rule->verdict)
            stricter = known;
    }
    if (!known || known->verdict < rule->verdict)
        map_store(strictest, buffer_text(&words), words.length, rule);
    return stricter;
}

static void review_commands(const struct policy *policy, struct diagnostics *diagnostics)
{
    struct map strictest = {0};

    for (size_t i = 0; i < policy->command_count; i++)
        find_stricter(&strictest, &policy->commands[i]);
    for (size_t i = 0; i < policy->command_count; i++) {
        struct command_rule *rule = &policy->commands[i];
        const struct command_rule *stricter = find_stricter(&strictest, rule);

        if (stricter)
            diagnostics_add(
                diagnostics, DIAGNOSTIC_WARNING, rule->origin,
                "%s \"%s\" can never match, as %s \"%s\" (%s) covers it and the strictest rule wins",
                verdict_name(rule->verdict), rule->text, verdict_name(stricter->verdict), stricter->text,
                stricter->origin);
    }
    map_free(&strictest, NULL);
}

static void review_ports(const struct policy *policy, struct diagnostics *diagnostics)
{
    const struct policy_ports *inward = &policy->network.host_ports, *outward = &policy->network.publish;
    uint8_t is_inward[(UINT16_MAX + 1) / 8] = {0};

    for (size_t i = 0; i < inward->count; i++)
        is_inward[inward->items[i] / 8] |= 1 << inward->items[i] % 8;
    for (size_t i = 0; i < outward->count; i++)
        if (is_inward[outward->items[i] / 8] >> outward->items[i] % 8 & 1)
            diagnostics_add(diagnostics, DIAGNOSTIC_FAULT, "network.publish",
                            "port %u is in host_ports too, and would lead to itself; keep one of them",
                            outward->items[i]);
}

static void review_guardian(const struct policy *policy, struct diagnostics *diagnostics)
{
    for (size_t i = 0; i < policy->setting_count && !policy->approvals.guardian.model; i++) {
        if (text_starts_with(policy->settings[i].key, "approvals.guardian.")) {
            diagnostics_add(diagnostics, DIAGNOSTIC_FAULT, policy->settings[i].origin,
                            "approvals.guardian: the key \"model\" is missing");
            return;
        }
    }
}

void policy_review(const struct policy *policy, struct diagnostics *diagnostics)
{
    for (size_t i = 0; i < policy->network.allow.count; i++)
        policy_review_allow(policy, policy->network.allow.items[i], diagnostics);
    review_commands(policy, diagnostics);
    review_ports(policy, diagnostics);
    review_guardian(policy, diagnostics);
}
