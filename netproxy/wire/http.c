#include "netproxy/wire/http.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>

enum {
    CONNECTION_OPTIONS_MAX = 64
};

/* strspn would build a table of so many characters anew for each call. */
static size_t token_length(const char *text)
{
    size_t length = 0;

    while (isalnum((unsigned char)text[length]) || (text[length] && strchr("-!#$%&'*+.^_`|~", text[length])))
        length++;
    return length;
}

static int fail(struct http_head *head, const char *fault)
{
    head->fault = fault;
    return -1;
}

static bool has_control_character(const char *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (((unsigned char)bytes[i] < ' ' && bytes[i] != '\t') || bytes[i] == 0x7f)
            return true;
    return false;
}

/* How much llhttp lets through depends on its version and on how it was built. */
static int keep(struct http_head *head, struct buffer *into, const char *bytes, size_t length)
{
    if (head->masked)
        bytes = head->unmasked + (bytes - head->masked);
    if (has_control_character(bytes, length))
        return fail(head, "it holds a control character");
    if (!head->past_head)
        buffer_append(into, bytes, length);
    return 0;
}

static int on_start(llhttp_t *parser, const char *bytes, size_t length)
{
    struct http_head *head = parser->data;

    return keep(head, &head->start, bytes, length);
}

static int on_part(llhttp_t *parser, const char *bytes, size_t length)
{
    struct http_head *head = parser->data;

    return keep(head, &head->part, bytes, length);
}

static int on_part_end(llhttp_t *parser)
{
    struct http_head *head = parser->data;
    struct buffer *part = &head->part;
    const bool is_name = head->fields.count % 2 == 0;

    if (head->past_head)
        return 0;
    if (is_name && (part->length == 0 || token_length(part->data) != part->length))
        return fail(head, "a header's name is malformed");
    while (part->length > 0 && strchr(" \t", part->data[part->length - 1]))
        buffer_truncate(part, part->length - 1);
    strings_add(&head->fields, buffer_text(part));
    buffer_truncate(part, 0);
    return 0;
}

static size_t count_fields(const struct http_head *head, const char *name)
{
    size_t count = 0;

    for (size_t i = 0; i < head->fields.count; i += 2)
        count += strcasecmp(head->fields.items[i], name) == 0;
    return count;
}

static const char *find_ambiguity(const struct http_head *head)
{
    const llhttp_t *parser = &head->parser;
    const char *coding = http_head_field(head, "Transfer-Encoding");
    const size_t lengths = count_fields(head, "Content-Length");

    if (parser->http_major != 1 || head->fields.count % 2 != 0)
        return "it is not HTTP/1";
    if (lengths + count_fields(head, "Transfer-Encoding") > 1 ||
        (lengths > 0) != !!(parser->flags & F_CONTENT_LENGTH))
        return "it gives its length in more than one way";
    if (parser->type == HTTP_RESPONSE)
        return NULL;
    if (coding &&
        (strcasecmp(coding, "chunked") != 0 || !(parser->flags & F_CHUNKED) || parser->http_minor == 0))
        return "its Transfer-Encoding is not plain \"chunked\" over HTTP/1.1";
    if (count_fields(head, "Host") > 1)
        return "it has more than one Host header";
    return strpbrk(buffer_text(&head->start), " \t") ? "its target holds white space" : NULL;
}

static int on_head_end(llhttp_t *parser)
{
    struct http_head *head = parser->data;
    const char *ambiguity = find_ambiguity(head);

    if (ambiguity)
        return fail(head, ambiguity);
    head->past_head = true;
    head->keeps_alive = llhttp_should_keep_alive(parser);
    head->body_length = parser->flags & F_CONTENT_LENGTH ? parser->content_length : 0;
    head->framing = llhttp_message_needs_eof(parser) ? FRAMING_UNTIL_CLOSE
                    : parser->flags & F_CHUNKED      ? FRAMING_CHUNKS
                                                     : FRAMING_LENGTH;
    return HPE_PAUSED;
}

void http_write_field(struct buffer *out, const char *name, const char *value)
{
    const size_t length = strlen(name) + strlen(value) + strlen(": \r\n");

    stpcpy(stpcpy(stpcpy(stpcpy(buffer_reserve(out, length), name), ": "), value), "\r\n");
    buffer_commit(out, length);
}

void http_write_chunk(struct buffer *out, const char *bytes, size_t length, bool is_last)
{
    if (length > 0) {
        buffer_printf(out, "%zx\r\n", length);
        buffer_append(out, bytes, length);
        buffer_add(out, "\r\n");
    }
    if (is_last)
        buffer_add(out, "0\r\n\r\n");
}

static int on_body(llhttp_t *parser, const char *bytes, size_t length)
{
    struct http_head *head = parser->data;

    if (head->frames_chunks)
        http_write_chunk(head->chunks, bytes, length, false);
    else if (head->chunks)
        buffer_append(head->chunks, bytes, length);
    return 0;
}

static int on_message_end(llhttp_t *parser)
{
    struct http_head *head = parser->data;

    if (head->frames_chunks)
        http_write_chunk(head->chunks, NULL, 0, true);
    return HPE_PAUSED;
}

void http_head_begin(struct http_head *head, llhttp_type_t type)
{
    static const llhttp_settings_t settings = {
        .on_url = on_start,
        .on_status = on_start,
        .on_header_field = on_part,
        .on_header_value = on_part,
        .on_header_field_complete = on_part_end,
        .on_header_value_complete = on_part_end,
        .on_headers_complete = on_head_end,
        .on_body = on_body,
        .on_message_complete = on_message_end,
    };

    *head = (struct http_head){0};
    llhttp_init(&head->parser, type, &settings);
    head->parser.data = head;
}

void http_head_free(struct http_head *head)
{
    buffer_free(&head->start);
    buffer_free(&head->part);
    strings_free(&head->fields);
}

/* Parses until the end of the head or of the message. *length becomes the number of bytes used. */
static enum wire_result parse(struct http_head *head, const char *bytes, size_t *length)
{
    if (*length == 0)
        return WIRE_INCOMPLETE;

    const llhttp_errno_t result = llhttp_execute(&head->parser, bytes, *length);

    if (result == HPE_OK)
        return WIRE_INCOMPLETE;
    if (result != HPE_PAUSED) {
        head->fault = head->fault ? head->fault : llhttp_get_error_reason(&head->parser);
        return WIRE_MALFORMED;
    }
    *length = (size_t)(llhttp_get_error_pos(&head->parser) - bytes);
    llhttp_resume(&head->parser);
    return WIRE_COMPLETE;
}

/* llhttp refuses the raw UTF-8 that clients put into URLs, so it parses a copy with letters in its place. */
static enum wire_result parse_masked(struct http_head *head, const char *bytes, size_t *length)
{
    static char masked[NETPROXY_HEAD_MAX];

    for (size_t i = 0; i < *length; i++)
        masked[i] = bytes[i] & 0x80 ? 'x' : bytes[i];
    head->masked = masked;
    head->unmasked = bytes;

    const enum wire_result result = parse(head, masked, length);

    head->masked = NULL;
    return result;
}

static void consume(struct http_head *head, struct buffer *in, size_t length)
{
    buffer_consume(in, length);
    head->size += length;
}

static enum wire_result parse_text(struct http_head *head, const char *text)
{
    return parse(head, text, &(size_t){strlen(text)});
}

/* llhttp knows a fixed list of methods, and any token is one. So it is told of another in their place. */
static enum wire_result read_method(struct http_head *head, struct buffer *in)
{
    consume(head, in, MIN(strspn(buffer_text(in), "\r\n"), NETPROXY_HEAD_MAX - head->size));

    const size_t length = token_length(buffer_text(in));

    if (length == in->length && length <= NETPROXY_METHOD_MAX)
        return WIRE_INCOMPLETE;
    if (length == 0 || length > NETPROXY_METHOD_MAX || in->data[length] != ' ' ||
        head->size + length > NETPROXY_HEAD_MAX)
        return fail(head, "it does not begin with a method of at most 32 characters");
    memcpy(head->method, in->data, length);
    consume(head, in, length);
    return parse_text(head, text_equal(head->method, "CONNECT") ? "CONNECT" : "POST");
}

static enum wire_result read_request(struct http_head *head, struct buffer *in)
{
    if (!*head->method && read_method(head, in) == WIRE_MALFORMED)
        return WIRE_MALFORMED;

    size_t used = *head->method ? MIN(in->length, NETPROXY_HEAD_MAX - head->size) : 0;
    const enum wire_result result = parse_masked(head, in->data, &used);

    consume(head, in, used);
    return result;
}

static bool repeats_length(const struct http_head *head, const char *line, size_t name, const char *value)
{
    char *end;

    return head->parser.flags & F_CONTENT_LENGTH && name == strlen("Content-Length") &&
           strncasecmp(line, "Content-Length", name) == 0 &&
           strtoull(value, &end, 10) == head->parser.content_length && strchr("\r\n", *end);
}

/* Mends what browsers and curl put up with: a bare line feed, white space before a colon (RFC 9112, sections
 * 2.2 and 5.1), a line that is no header, and a length that is stated twice. The client sees only the mended
 * head, so both read it alike. */
static enum wire_result parse_response_line(struct http_head *head, const char *line, size_t length)
{
    const size_t name = token_length(line), gap = strspn(line + name, " \t");
    const bool is_first = head->parser.status_code == 0, is_folded = name == 0 && gap > 0;
    scoped_buffer mended = {0};

    length -= length > 0 && line[length - 1] == '\r';
    if (is_first || is_folded || length == 0) {
        buffer_append(&mended, line, length);
    } else if (name > 0 && line[name + gap] == ':' &&
               !repeats_length(head, line, name, line + name + gap + 1)) {
        buffer_append(&mended, line, name);
        buffer_append(&mended, line + name + gap, length - name - gap);
    } else {
        return WIRE_INCOMPLETE;
    }
    buffer_add(&mended, "\r\n");
    return parse(head, mended.data, &mended.length);
}

static enum wire_result read_response(struct http_head *head, struct buffer *in)
{
    const char *start = buffer_text(in), *line = start, *end;
    const size_t length = MIN(in->length, NETPROXY_HEAD_MAX - head->size);
    enum wire_result result = WIRE_INCOMPLETE;

    for (const char *from = start + head->scanned;
         result == WIRE_INCOMPLETE && (end = memchr(from, '\n', (size_t)(start + length - from)));
         from = line = end + 1)
        result = parse_response_line(head, line, (size_t)(end - line));
    head->scanned = (size_t)(start + length - line);
    consume(head, in, (size_t)(line - start));
    return result;
}

enum wire_result http_head_read(struct http_head *head, struct buffer *in)
{
    const enum wire_result result =
        (head->parser.type == HTTP_REQUEST ? read_request : read_response)(head, in);

    if (result != WIRE_INCOMPLETE || head->size + head->scanned < NETPROXY_HEAD_MAX)
        return result;
    head->too_large = true;
    head->fault = "its head is past the limit of 64 KiB";
    return WIRE_MALFORMED;
}

/* Takes the next piece of a response's chunks: data, or one line with its end mended. */
static size_t take_piece(struct http_head *head, const char *bytes, size_t length, struct buffer *piece)
{
    if (head->chunk_left > 0) {
        length = MIN(length, head->chunk_left);
        head->chunk_left -= length;
        buffer_append(piece, bytes, length);
        return length;
    }

    const char *end = memchr(bytes, '\n', length);

    if (!end)
        return 0;
    buffer_append(piece, bytes, (size_t)(end - bytes) - (end > bytes && end[-1] == '\r'));
    if (piece->length > 0 && !head->in_trailer)
        head->in_trailer = (head->chunk_left = strtoull(piece->data, NULL, 16)) == 0;
    buffer_add(piece, "\r\n");
    return (size_t)(end + 1 - bytes);
}

/* `framed`, which may be NULL, gets the chunks with their framing. */
static enum wire_result read_chunks(struct http_head *head, struct buffer *in, struct buffer *framed)
{
    enum wire_result result = WIRE_INCOMPLETE;
    scoped_buffer piece = {0};
    size_t at = 0, used = in->length;

    if (head->parser.type == HTTP_REQUEST) {
        result = parse(head, in->data, &used);
        buffer_consume(in, used);
        return result;
    }
    while (result == WIRE_INCOMPLETE &&
           (used = take_piece(head, buffer_text(in) + at, in->length - at, &piece))) {
        result = parse(head, piece.data, &piece.length);
        if (framed && result != WIRE_MALFORMED)
            buffer_append(framed, piece.data, piece.length);
        buffer_truncate(&piece, 0);
        at += used;
    }
    buffer_consume(in, at);
    if (result == WIRE_INCOMPLETE && in->length > NETPROXY_HEAD_MAX)
        return fail(head, "a line between its chunks is past the limit of 64 KiB");
    return result;
}

enum wire_result http_chunks_read(struct http_head *head, struct buffer *in, struct buffer *out)
{
    head->frames_chunks = head->parser.type == HTTP_REQUEST;
    head->chunks = head->frames_chunks ? out : NULL;
    return read_chunks(head, in, out);
}

enum wire_result http_body_read(struct http_head *head, struct buffer *in, struct buffer *out)
{
    const size_t used = head->framing == FRAMING_LENGTH ? MIN(in->length, head->body_length) : in->length;

    head->frames_chunks = false;
    head->chunks = out;
    if (head->framing == FRAMING_CHUNKS)
        return read_chunks(head, in, NULL);
    buffer_append(out, in->data, used);
    buffer_consume(in, used);
    return head->framing == FRAMING_LENGTH && (head->body_length -= used) == 0 ? WIRE_COMPLETE
                                                                               : WIRE_INCOMPLETE;
}

const char *http_head_field(const struct http_head *head, const char *name)
{
    for (size_t i = 0; i + 1 < head->fields.count; i += 2)
        if (strcasecmp(head->fields.items[i], name) == 0)
            return head->fields.items[i + 1];
    return NULL;
}

static char *lower_copy(const char *text, size_t length)
{
    char *copy = text_copy_part(text, length);

    for (char *at = copy; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return copy;
}

void http_head_remove(struct http_head *head, const char *name)
{
    char **fields = head->fields.items;
    size_t kept = 0;

    for (size_t i = 0; i < head->fields.count; i += 2) {
        char *field = TAKE(fields[i]), *value = TAKE(fields[i + 1]);

        if (strcasecmp(field, name) == 0) {
            free(field);
            free(value);
        } else {
            fields[kept++] = field;
            fields[kept++] = value;
        }
    }
    head->fields.count = kept;
}

void http_head_drop_hop_fields(struct http_head *head, bool upgrades)
{
    static const char *const always[] = {"Connection", "Keep-Alive", "Proxy-Connection",
                                         "Proxy-Authorization", "TE"};
    static const char *const framing[] = {"content-length", "transfer-encoding", NULL};
    static const char *const upgrade[] = {"upgrade", "http2-settings", NULL};
    scoped_strings listed = {0};

    for (size_t i = 0; i < head->fields.count; i += 2)
        if (strcasecmp(head->fields.items[i], "Connection") == 0)
            http_split_list(head->fields.items[i + 1], &listed);
    for (size_t i = 0; i < MIN(listed.count, CONNECTION_OPTIONS_MAX); i++)
        if (!text_is_one_of(listed.items[i], framing) &&
            !(upgrades && text_is_one_of(listed.items[i], upgrade)))
            http_head_remove(head, listed.items[i]);
    for (size_t i = 0; i < ARRAY_COUNT(always); i++)
        http_head_remove(head, always[i]);
}

void http_split_list(const char *value, struct strings *into)
{
    while (*(value += strspn(value, ", \t"))) {
        size_t length = strcspn(value, ",");

        while (strchr(" \t", value[length - 1]))
            length--;
        strings_add_owned(into, lower_copy(value, length));
        value += length;
    }
}

bool http_url_is_secure(const char *url)
{
    return strncasecmp(url, "https://", strlen("https://")) == 0;
}

int http_split_url(const char *url, struct host *ret_host, uint16_t *ret_port, char **ret_target,
                   struct error *err)
{
    const bool is_secure = http_url_is_secure(url);

    if (!is_secure && strncasecmp(url, "http://", strlen("http://")) != 0)
        return error_say(err, EINVAL, "a proxy takes a whole http:// or https:// URL, or CONNECT");

    const char *authority = strchr(url, '/') + 2, *rest = authority + strcspn(authority, "/?#");
    const char *user_end = memrchr(authority, '@', (size_t)(rest - authority));
    const char *host = user_end ? user_end + 1 : authority;

    if (endpoint_parse(host, (size_t)(rest - host), is_secure ? 443 : 80, ret_host, ret_port, err) < 0)
        return error_result(err);
    *ret_target = text_format("%s%.*s", *rest == '/' ? "" : "/", (int)strcspn(rest, "#"), rest);
    return 0;
}

static const char *reason_phrase(int status)
{
    switch (status) {
    case HTTP_STATUS_BAD_REQUEST:
        return "Bad Request";
    case HTTP_STATUS_FORBIDDEN:
        return "Forbidden";
    case HTTP_STATUS_REQUEST_TIMEOUT:
        return "Request Timeout";
    case HTTP_STATUS_REQUEST_HEADER_FIELDS_TOO_LARGE:
        return "Request Header Fields Too Large";
    case HTTP_STATUS_SERVICE_UNAVAILABLE:
        return "Service Unavailable";
    default:
        return "Bad Gateway";
    }
}

void http_write_refusal(struct buffer *out, int status, const char *cause, const char *text, bool head_only)
{
    scoped_text body = text_escape_lines(text);

    buffer_printf(out,
                  "HTTP/1.1 %d %s\r\nX-Proxy-Error: %s\r\nContent-Type: text/plain; charset=utf-8\r\n"
                  "X-Content-Type-Options: nosniff\r\nContent-Length: %zu\r\nConnection: close\r\n\r\n",
                  status, reason_phrase(status), cause, strlen(body) + 1);
    if (!head_only)
        buffer_printf(out, "%s\n", body);
}
