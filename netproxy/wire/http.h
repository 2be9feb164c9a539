/* netproxy/wire/http.h: HTTP/1 messages, read with llhttp.
 *
 * Promises: a head that is complete has one possible framing, and names and values that are safe to write out
 *           again. The proxy sends on only what it has written anew from these, so no server reads a request
 *           differently than the proxy did.
 */
#pragma once

#include <llhttp.h>

#include "common/buffer.h"
#include "common/text.h"
#include "netproxy/netproxy.h"
#include "netproxy/wire/wire.h"
#include "policy/host.h"

enum http_framing {
    FRAMING_LENGTH, /* Also for a message without a body. */
    FRAMING_CHUNKS,
    FRAMING_UNTIL_CLOSE,
};

struct http_head {
    llhttp_t parser;
    char method[NETPROXY_METHOD_MAX + 1];
    struct buffer start;   /* A request's target, or a response's reason. */
    struct strings fields; /* Names and values, in turn. */
    enum http_framing framing;
    uint64_t body_length; /* For FRAMING_LENGTH. */
    bool keeps_alive;
    bool too_large;
    const char *fault; /* Why it is malformed. */

    /* Private. */
    struct buffer part;
    struct buffer *chunks;
    bool frames_chunks, in_trailer;
    uint64_t chunk_left;
    const char *masked, *unmasked;
    size_t size, scanned;
    bool past_head;
};

/* A head holds one message. It must not move once begun. */
void http_head_begin(struct http_head *head, llhttp_type_t type);
void http_head_free(struct http_head *head);

/* Consumes the head's bytes from `in`, and no more. */
enum wire_result http_head_read(struct http_head *head, struct buffer *in);
/* Consumes a chunked body's bytes. A response's go to `out` with only their line ends mended. A request's are
 * framed anew, without extensions and trailers. */
enum wire_result http_chunks_read(struct http_head *head, struct buffer *in, struct buffer *out);
/* Consumes a body's bytes, which go to `out` without their framing. One that ends with the connection is
 * never complete. */
enum wire_result http_body_read(struct http_head *head, struct buffer *in, struct buffer *out);
void http_write_field(struct buffer *out, const char *name, const char *value);
void http_write_chunk(struct buffer *out, const char *bytes, size_t length, bool is_last);

const char *http_head_field(const struct http_head *head, const char *name); /* The first, or NULL. */
void http_head_remove(struct http_head *head, const char *name);
/* Removes what concerns only one connection (RFC 9110, section 7.6.1), but for the framing and any upgrade.
 */
void http_head_drop_hop_fields(struct http_head *head, bool upgrades);
/* Appends the items of a header's comma-separated list, in lower case. */
void http_split_list(const char *value, struct strings *into);

bool http_url_is_secure(const char *url);
/* Splits "http[s]://HOST[:PORT][/PATH][?QUERY]". The caller owns *ret_target, which begins with a slash. */
int http_split_url(const char *url, struct host *ret_host, uint16_t *ret_port, char **ret_target,
                   struct error *err);

/* A whole response of Postern's own. `cause` goes into X-Proxy-Error, and `text` is the body. */
void http_write_refusal(struct buffer *out, int status, const char *cause, const char *text, bool head_only);
