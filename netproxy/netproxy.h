/* netproxy/netproxy.h: what the supervisor and the network's helpers say. This folder's one public header.
 *
 * The proxy parses every byte that a sandbox sends, so the supervisor believes nothing it says. It has no
 * files and no network: each socket it holds came over this channel.
 *
 * `door` numbers a listener, at which a sandbox reaches the proxy. `link` numbers one connection to a server;
 * the proxy numbers them, and uses no number twice. [fd] marks a message that brings a descriptor, ? an
 * optional field.
 *
 * To the proxy
 *   trust    inspects, can_wait, authority? [fd fd?]
 *                                                comes first. A proxy that inspects takes up an earlier one's
 *                                                authority, or writes a new one to these files
 *   certify                                      a program has opened one, so that can wait no longer
 *   door     door, kind, environment, call [fd]  `call` is 0 for an environment's own listener
 *   drain    environment, call, ownerless        the call's programs have ended; carry what they left
 *   forget   environment, call                   close a call's listeners and links; with 0, an environment's
 *   allowed  link, inspect, forwarded, path?, credentials?, meters? [fd]    answers `open` and `request`
 *   refused  link, kind, subject, reason, cure?  likewise, and the link is gone
 *   held     link                                its answer waits for an ask, and a drain need not
 *   saved    link                                answers `renewed`
 *
 * From the proxy
 *   ready    authority?      answers `trust` and `certify`, and brings the authority's key and certificate
 *                            once they are made
 *   failed   text            its last words
 *   open     link, door, call, via, host, port, client_port, query?, REQUEST?
 *   request  link, REQUEST   one more HTTP request over an open link
 *   misnamed link, name?     a TLS hello named another host, or was unreadable; the link ends
 *   renewed  link, tokens    a login server has answered a refresh with these fields
 *   close    link, error?, keep?    with `keep`, only the server goes, and the next `request` dials it again
 *   drained  call, more?     answers `drain`; with `more`, bytes are still on their way, and another follows
 *
 * REQUEST is method, overrides? (methods that headers name), target, minor_version, authority (the Host
 * header), tls, upgrade, placeholders? (those in its headers) and, if one of them is GIT_PLACEHOLDER, git:
 * {repository, use, begins, user?, refs?, upload?}.
 *
 * In `allowed`, `inspect` means that only HTTP may pass, each request after its own answer; `path` replaces
 * the request's; and `forwarded` means that the socket leads to an upstream proxy, which has been sent the
 * request line. An `open` that is allowed without a socket leaves no link. `meters` maps names to the bytes
 * that all links with that name may still send.
 *
 * `credentials` lists the host's, as supervisor/network/network.h describes them. No `value` may come back in
 * a response. One with `swap` goes into this request, and one with `renews` is for the refresh that this
 * request may be. A header with the placeholder of one with `omit` is left out.
 *
 * Each connection that concerns a credential also has a postern-login, which ends with its channel. It gets
 *   use      host, port, program?, path, request, credentials?, has_git_helper, workspace, writable
 *                                    one request. The first brings the session's credentials
 *   renewed                          the proxy's message, to save the tokens in it
 * and says
 *   ask      asked, is_optional      an `identity` ask. It gets `verdict` with `allowed`, or is ended
 *   secret   placeholder             it gets `secret`, with the channel of a postern-settings that reads it
 *   filled   credentials?, failure?  answers `use` and `renewed`
 *
 * A session has one postern-dial, from the first job on. Each job has a number, `job`, and a `host`:
 *   look_up                          find the host's addresses
 *   records                          ask for its SRV or TXT record; the answer's socket brings that
 *   connect  port, addresses? [fd]   to one of these addresses; the socket is connecting to the first
 *   connect  port, upstream, upstream_port, authorization, fault, request?    through the company's proxy
 *   cancel                           has only the number
 * and it says
 *   done     job, name?, addresses?, failure? [fd]
 */
#pragma once

#include <stdint.h>

#include "common/placeholder.h"

#define NETPROXY_PROGRAM "postern-proxy"
#define LOGIN_PROGRAM "postern-login"
#define DIAL_PROGRAM "postern-dial"

/* In a folder of certificates, OpenSSL looks for a file that is named by the hash of the issuer's name. */
#define AUTHORITY_NAME "Postern session authority"
#define AUTHORITY_FILE "f73e7bf6.0"

/* The variables that name a file of certificates to trust. Git has its own. */
#define BUNDLE_VARIABLES \
    "SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "PIP_CERT", \
        "CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE", "DENO_CERT", "npm_config_cafile", "CONDA_SSL_VERIFY", \
        "MAMBA_SSL_VERIFY"

enum {
    NETPROXY_CHANNEL_FD = 3,
    NETPROXY_CONNECTIONS_MAX = 8192,
    NETPROXY_HEAD_MAX = 64 * 1024,
    NETPROXY_METHOD_MAX = 32,
    NETPROXY_DRAIN_MS = 2000,        /* The supervisor waits this long for each `drained`. */
    NETPROXY_DRAIN_CHECKS_MAX = 120, /* How many of them may have `more`. */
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
    VIA_DNS, /* No connection: `query` indexes dns_services, and the socket in `allowed` brings the DNS
                answer. */
    VIA_PORT,
};

enum refusal_kind {
    REFUSAL_DENIED,
    REFUSAL_LIMIT,
    REFUSAL_UNREACHABLE,
    REFUSAL_CUT, /* Of a link that was allowed, at any time. Its client is reset. */
};

/* The SRV records that may be asked for. Labels that a sandbox could choose would carry data out. The row
 * without any is for the TXT record, which MongoDB's drivers read beside their SRV record. */
static const struct dns_service {
    const char *labels;
    uint16_t port;
} dns_services[] = {
    {"", 27017},
    {"_mongodb._tcp.", 27017},
    {"_mysql._tcp.", 3306},
    {"_mysqlx._tcp.", 33060},
    {"_postgresql._tcp.", 5432},
    {"_ldap._tcp.", 389},
    {"_ldaps._tcp.", 636},
    {"_kerberos._tcp.", 88},
    {"_etcd-client._tcp.", 2379},
    {"_etcd-client-ssl._tcp.", 2379},
    {"_xmpp-client._tcp.", 5222},
    {"_sip._tcp.", 5060},
    {"_sips._tcp.", 5061},
    {"_imaps._tcp.", 993},
    {"_submission._tcp.", 587},
};
