/* The rules, as nft would print them:
 *
 *   table inet postern {
 *     chain capture {
 *       type filter hook prerouting priority mangle; meta l4proto tcp ELSEWHERE tproxy to :PORT
 *     }
 *     chain refuse { type filter hook output priority mangle; meta l4proto udp ELSEWHERE drop }
 *   }
 *
 * ELSEWHERE is any destination but loopback's addresses, and each rule is there once for each IP version.
 */
#include <arpa/inet.h>
#include <errno.h>
#include <libmnl/libmnl.h>
#include <libnftnl/chain.h>
#include <libnftnl/expr.h>
#include <libnftnl/rule.h>
#include <libnftnl/table.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>

#include "common/fd.h"
#include "sandbox/zygote/network.h"

#define TABLE "postern"

enum {
    PRIORITY_MANGLE = -150,
    BATCH_BYTES = 8192,
};

static const struct ip_version {
    uint8_t protocol;
    int family;
    uint32_t destination_offset, address_bytes;
    const char *loopback;
    uint32_t loopback_bytes;
    const char *own;
} ip_versions[] = {
    {NFPROTO_IPV4, AF_INET, offsetof(struct iphdr, daddr), 4, "127.0.0.0", 1, OWN_ADDRESS_4},
    {NFPROTO_IPV6, AF_INET6, offsetof(struct ip6_hdr, ip6_dst), 16, "::1", 16, OWN_ADDRESS_6},
};

static struct nftnl_expr *add_expression(struct nftnl_rule *rule, const char *name)
{
    struct nftnl_expr *expression = must_have(nftnl_expr_alloc(name));

    nftnl_rule_add_expr(rule, expression);
    return expression;
}

static void compare(struct nftnl_rule *rule, enum nft_cmp_ops how, const void *value, uint32_t length)
{
    struct nftnl_expr *comparison = add_expression(rule, "cmp");

    nftnl_expr_set_u32(comparison, NFTNL_EXPR_CMP_SREG, NFT_REG_1);
    nftnl_expr_set_u32(comparison, NFTNL_EXPR_CMP_OP, how);
    nftnl_expr_set(comparison, NFTNL_EXPR_CMP_DATA, value, length);
}

static void match_meta(struct nftnl_rule *rule, enum nft_meta_keys key, uint8_t value)
{
    struct nftnl_expr *load = add_expression(rule, "meta");

    nftnl_expr_set_u32(load, NFTNL_EXPR_META_KEY, key);
    nftnl_expr_set_u32(load, NFTNL_EXPR_META_DREG, NFT_REG_1);
    compare(rule, NFT_CMP_EQ, &value, sizeof value);
}

static struct nftnl_rule *rule_for_elsewhere(const char *chain, const struct ip_version *ip,
                                             uint8_t transport)
{
    struct nftnl_rule *rule = must_have(nftnl_rule_alloc());
    struct in6_addr address;

    nftnl_rule_set_str(rule, NFTNL_RULE_TABLE, TABLE);
    nftnl_rule_set_str(rule, NFTNL_RULE_CHAIN, chain);
    match_meta(rule, NFT_META_NFPROTO, ip->protocol);
    match_meta(rule, NFT_META_L4PROTO, transport);

    struct nftnl_expr *load = add_expression(rule, "payload");

    nftnl_expr_set_u32(load, NFTNL_EXPR_PAYLOAD_BASE, NFT_PAYLOAD_NETWORK_HEADER);
    nftnl_expr_set_u32(load, NFTNL_EXPR_PAYLOAD_OFFSET, ip->destination_offset);
    nftnl_expr_set_u32(load, NFTNL_EXPR_PAYLOAD_LEN, ip->address_bytes);
    nftnl_expr_set_u32(load, NFTNL_EXPR_PAYLOAD_DREG, NFT_REG_1);
    inet_pton(ip->family, ip->loopback, &address);
    compare(rule, NFT_CMP_NEQ, &address, ip->loopback_bytes);
    inet_pton(ip->family, ip->own, &address);
    compare(rule, NFT_CMP_NEQ, &address, ip->address_bytes);
    return rule;
}

static struct nftnl_rule *capture_rule(const struct ip_version *ip, in_port_t port)
{
    struct nftnl_rule *rule = rule_for_elsewhere("capture", ip, IPPROTO_TCP);
    struct nftnl_expr *load = add_expression(rule, "immediate");
    struct nftnl_expr *divert = add_expression(rule, "tproxy");

    nftnl_expr_set_u32(load, NFTNL_EXPR_IMM_DREG, NFT_REG_1);
    nftnl_expr_set(load, NFTNL_EXPR_IMM_DATA, &port, sizeof port);
    nftnl_expr_set_u32(divert, NFTNL_EXPR_TPROXY_FAMILY, ip->protocol);
    nftnl_expr_set_u32(divert, NFTNL_EXPR_TPROXY_REG_PORT, NFT_REG_1);
    return rule;
}

/* Dropped on the way out, a datagram fails its sender at once. */
static struct nftnl_rule *refuse_rule(const struct ip_version *ip)
{
    struct nftnl_rule *rule = rule_for_elsewhere("refuse", ip, IPPROTO_UDP);
    struct nftnl_expr *verdict = add_expression(rule, "immediate");

    nftnl_expr_set_u32(verdict, NFTNL_EXPR_IMM_DREG, NFT_REG_VERDICT);
    nftnl_expr_set_u32(verdict, NFTNL_EXPR_IMM_VERDICT, NF_DROP);
    return rule;
}

static struct nlmsghdr *begin_message(struct mnl_nlmsg_batch *batch, uint16_t type)
{
    mnl_nlmsg_batch_next(batch);
    return nftnl_nlmsg_build_hdr(mnl_nlmsg_batch_current(batch), type, NFPROTO_INET, NLM_F_CREATE, 0);
}

static void add_table(struct mnl_nlmsg_batch *batch)
{
    struct nftnl_table *table = must_have(nftnl_table_alloc());

    nftnl_table_set_str(table, NFTNL_TABLE_NAME, TABLE);
    nftnl_table_nlmsg_build_payload(begin_message(batch, NFT_MSG_NEWTABLE), table);
    nftnl_table_free(table);
}

static void add_chain(struct mnl_nlmsg_batch *batch, const char *name, enum nf_inet_hooks hook)
{
    struct nftnl_chain *chain = must_have(nftnl_chain_alloc());

    nftnl_chain_set_str(chain, NFTNL_CHAIN_TABLE, TABLE);
    nftnl_chain_set_str(chain, NFTNL_CHAIN_NAME, name);
    nftnl_chain_set_u32(chain, NFTNL_CHAIN_HOOKNUM, hook);
    nftnl_chain_set_s32(chain, NFTNL_CHAIN_PRIO, PRIORITY_MANGLE);
    nftnl_chain_nlmsg_build_payload(begin_message(batch, NFT_MSG_NEWCHAIN), chain);
    nftnl_chain_free(chain);
}

/* Takes the rule. */
static void add_rule(struct mnl_nlmsg_batch *batch, struct nftnl_rule *rule)
{
    nftnl_rule_nlmsg_build_payload(begin_message(batch, NFT_MSG_NEWRULE), rule);
    nftnl_rule_free(rule);
}

/* The kernel has done the whole batch when sending returns, and answers only to report a fault. */
static int commit(struct mnl_nlmsg_batch *batch, struct error *err)
{
    /* Never closed: closing waits for an RCU grace period, which the zygote's exit can do unwatched. */
    static struct mnl_socket *netlink;
    char answer[BATCH_BYTES];

    netlink = mnl_socket_open2(NETLINK_NETFILTER, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (!netlink || mnl_socket_sendto(netlink, mnl_nlmsg_batch_head(batch), mnl_nlmsg_batch_size(batch)) < 0)
        return error_set(err, errno, "reach nftables");

    const ssize_t length = mnl_socket_recvfrom(netlink, answer, sizeof answer);

    if (length < 0 ? errno != EAGAIN : mnl_cb_run(answer, (size_t)length, 0, 0, NULL, NULL) < 0)
        return error_set(err, errno, "add the nftables tproxy rule");
    return 0;
}

static int add_rules(size_t version_count, in_port_t port, struct error *err)
{
    _Alignas(struct nlmsghdr) char room[2 * BATCH_BYTES] = {0}; /* libmnl wants twice its limit. */
    struct mnl_nlmsg_batch *batch = must_have(mnl_nlmsg_batch_start(room, BATCH_BYTES));

    nftnl_batch_begin(mnl_nlmsg_batch_current(batch), 0);
    add_table(batch);
    add_chain(batch, "capture", NF_INET_PRE_ROUTING);
    add_chain(batch, "refuse", NF_INET_LOCAL_OUT);
    for (size_t i = 0; i < version_count; i++) {
        add_rule(batch, capture_rule(&ip_versions[i], port));
        add_rule(batch, refuse_rule(&ip_versions[i]));
    }
    mnl_nlmsg_batch_next(batch);
    nftnl_batch_end(mnl_nlmsg_batch_current(batch), 0);
    mnl_nlmsg_batch_next(batch);

    const int result = commit(batch, err);

    mnl_nlmsg_batch_stop(batch);
    return result;
}

/* An IPv6 listener takes both versions. Listening picks the port. */
static int open_listener(int family, in_port_t *ret_port)
{
    const int on = 1;
    struct sockaddr_in6 local = {0}; /* The port lies at the same place in both families. */
    socklen_t length = sizeof local;
    scoped_fd fd = socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (fd < 0 || setsockopt(fd, SOL_IP, IP_TRANSPARENT, &on, sizeof on) < 0 ||
        listen(fd, LISTEN_BACKLOG) < 0 || getsockname(fd, (struct sockaddr *)&local, &length) < 0)
        return -errno;
    *ret_port = local.sin6_port;
    return fd_take(&fd);
}

int capture_start(struct nl_sock *routing, struct error *err)
{
    in_port_t port = 0;
    scoped_fd listener = open_listener(AF_INET6, &port);
    const bool with_ipv6 = listener >= 0;

    if (!with_ipv6 && (listener = open_listener(AF_INET, &port)) < 0)
        return error_set(err, -listener, "open a transparent listener");
    if (add_rules(with_ipv6 ? 2 : 1, port, err) < 0 || loopback_claim_all(routing, AF_INET, err) < 0)
        return error_result(err);
    /* Where IPv6 is switched off this fails, and its addresses stay unreachable. */
    if (with_ipv6)
        loopback_claim_all(routing, AF_INET6, err);
    return fd_take(&listener);
}
