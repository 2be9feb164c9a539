/* netproxy/netproxy.h: the messages between the supervisor and the proxy. This folder's one public header.
 *
 * The proxy parses every byte that a sandbox sends, so the supervisor believes nothing it says. It has no
 * files and no network: each socket it holds came over this channel.
 *
 * `door` numbers a listener, at which a sandbox reaches the proxy. `link` numbers one connection to a server;
 * the proxy numbers them, and uses no number twice. [fd] marks a message that brings a descriptor, ? an
 * optional field.
 *
 * To the proxy
 *   trust    roots, authority? [fd]        first, and only to postern-proxy-tls: the certificates that vouch
 *                                          for servers, what an earlier proxy said in `ready`, and a file to
 *                                          write Java's trust store to
 *   door     door, kind, environment, call [fd]        `call` is 0 for an environment's own listener
 *   drain    environment, call, ownerless  the call's programs have ended: take in what they left, and close
 *                                          each link once it has carried that. Answered by `drained`
 *   forget   environment, call             close a call's listeners and connections; with 0, an environment's
 *   allowed  link, inspect, forwarded, path?, credentials? [fd]        answers `open` and `request`
 *   refused  link, status, cause, text     likewise, and the link is gone
 *   cut      link                          the link is gone; reset its client
 *
 * To the supervisor
 *   ready    authority?, certificate?      the proxy is confined. Its key with its certificate; the latter
 *   failed   text                          its last words
 *   open     link, door, call, via, host, port, REQUEST?
 *   request  link, REQUEST                 one more HTTP request over an open link
 *   misnamed link, name?                   a TLS hello named another host, or was unreadable; the link ends
 *   close    link, error?
 *   drained  call
 *
 * REQUEST is method, overrides? (methods that headers name), target, minor_version, authority (the Host
 * header), tls and upgrade. In `allowed`, `inspect` means that only HTTP may pass, each request after its own
 * answer; `path` replaces the request's; `credentials` lists {placeholder, value} for this one request; and
 * `forwarded` means that the socket leads to an upstream proxy, to which the supervisor has sent the request
 * line. An `open` that is allowed without a socket leaves no link.
 */
#pragma once

#define NETPROXY_PROGRAM "postern-proxy"
#define NETPROXY_TLS_PROGRAM "postern-proxy-tls"

enum {
    NETPROXY_CHANNEL_FD = 3,
    NETPROXY_CONNECTIONS_MAX = 8192,
    NETPROXY_HEAD_MAX = 64 * 1024,
};

enum listener_kind {
    LISTENER_PROXY,   /* HTTP and SOCKS5, where a call's proxy variables point. */
    LISTENER_DNS,     /* Where a call's resolv.conf points. */
    LISTENER_CAPTURE, /* Where an environment's other TCP arrives. */
    LISTENER_PORT,    /* One of host_ports or publish: the supervisor knows where it leads. */
};

enum via {
    VIA_CAPTURE,
    VIA_CONNECT,
    VIA_HTTP,
    VIA_SOCKS,
    VIA_PORT,
};
