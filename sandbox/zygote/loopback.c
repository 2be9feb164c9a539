#include <errno.h>
#include <net/if.h>
#include <netlink/route/addr.h>
#include <netlink/route/link.h>
#include <netlink/route/route.h>

#include "common/fd.h"
#include "sandbox/zygote/identity.h"
#include "sandbox/zygote/network.h"

enum {
    LOOPBACK_INDEX = 1 /* In every new namespace. */
};

static int netlink_error(int result, const char *doing, struct error *err)
{
    return error_say(err, result == -NLE_PERM ? EPERM : EIO, "%s: %s", doing, nl_geterror(result));
}

static struct nl_addr *address_from(const char *text, int family)
{
    struct nl_addr *address = NULL;

    nl_addr_parse(text, family, &address);
    return must_have(address);
}

static int set_up(struct nl_sock *routing)
{
    struct rtnl_link *link = must_have(rtnl_link_alloc());
    struct rtnl_link *change = must_have(rtnl_link_alloc());

    rtnl_link_set_ifindex(link, LOOPBACK_INDEX);
    rtnl_link_set_flags(change, IFF_UP);

    const int result = rtnl_link_change(routing, link, change, 0);

    rtnl_link_put(change);
    rtnl_link_put(link);
    return result;
}

static int add_address(struct nl_sock *routing, int family)
{
    struct rtnl_addr *entry = must_have(rtnl_addr_alloc());
    struct nl_addr *local = address_from(family == AF_INET ? OWN_ADDRESS_4 : OWN_ADDRESS_6, family);

    rtnl_addr_set_ifindex(entry, LOOPBACK_INDEX);
    rtnl_addr_set_local(entry, local);
    rtnl_addr_set_flags(entry, IFA_F_NODAD);

    const int result = rtnl_addr_add(routing, entry, 0);

    nl_addr_put(local);
    rtnl_addr_put(entry);
    return result;
}

/* Its source is loopback's own address, so that answers are not captured in their turn. */
static int add_local_default_route(struct nl_sock *routing, int family)
{
    struct rtnl_route *route = must_have(rtnl_route_alloc());
    struct rtnl_nexthop *hop = must_have(rtnl_route_nh_alloc());
    struct nl_addr *everywhere = address_from("default", family);
    struct nl_addr *source = address_from(family == AF_INET ? "127.0.0.1" : "::1", family);

    rtnl_route_set_type(route, RTN_LOCAL);
    rtnl_route_set_scope(route, RT_SCOPE_HOST);
    rtnl_route_set_dst(route, everywhere);
    rtnl_route_set_pref_src(route, source);
    rtnl_route_nh_set_ifindex(hop, LOOPBACK_INDEX);
    rtnl_route_add_nexthop(route, hop);

    const int result = rtnl_route_add(routing, route, 0);

    nl_addr_put(source);
    nl_addr_put(everywhere);
    rtnl_route_put(route);
    return result;
}

int loopback_raise(struct nl_sock **ret, struct error *err)
{
    struct nl_sock *routing = *ret = must_have(nl_socket_alloc());
    int result = nl_connect(routing, NETLINK_ROUTE);

    if (result == 0)
        result = set_up(routing);
    if (result < 0)
        return netlink_error(result, "bring up the sandbox's loopback", err);
    /* Conveniences, which a container's read-only /proc/sys may deny. Where the host's default is BBR, its
     * pacing would slow the hop to the proxy, which has no congestion to avoid. */
    setting_write("/proc/sys/net/ipv4/tcp_congestion_control", "reno");
    setting_write("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0");
    return 0;
}

int loopback_claim_all(struct nl_sock *routing, int family, struct error *err)
{
    int result = add_address(routing, family);

    if (result == 0)
        result = add_local_default_route(routing, family);
    return result < 0 ? netlink_error(result, "route all addresses to loopback", err) : 0;
}

int loopback_bind(int type, in_addr_t address, uint16_t *port, struct error *err)
{
    struct sockaddr_in local = {AF_INET, htons(*port), {htonl(address)}};
    socklen_t length = sizeof local;
    scoped_fd fd = socket(AF_INET, type | SOCK_CLOEXEC, 0);

    if (fd < 0 || bind(fd, (struct sockaddr *)&local, length) < 0 ||
        (type == SOCK_STREAM && listen(fd, LISTEN_BACKLOG) < 0) ||
        getsockname(fd, (struct sockaddr *)&local, &length) < 0)
        return error_set(err, errno, "listen on the sandbox's loopback");
    *port = ntohs(local.sin_port);
    return fd_take(&fd);
}
