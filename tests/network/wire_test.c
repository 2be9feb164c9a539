/* The proxy's parsers, on their own. */
#include <criterion/criterion.h>
#include <openssl/ssl.h>
#include <resolv.h>

#include "netproxy/names.h"
#include "netproxy/wire/dns.h"
#include "netproxy/wire/hello.h"
#include "netproxy/wire/http.h"
#include "netproxy/wire/socks.h"

#define POST "POST /a HTTP/1.1\r\n"

/* Reads a request in pieces of `step` bytes. Its body, and then what follows it, go to `rest`. */
static enum wire_result read_request(const char *text, size_t step, struct buffer *rest)
{
    SCOPED(http_head_free) struct http_head head;
    scoped_buffer in = {0};
    enum wire_result result = WIRE_INCOMPLETE;
    bool in_body = false;

    http_head_begin(&head, HTTP_REQUEST);
    while (*text && result == WIRE_INCOMPLETE) {
        const size_t length = strnlen(text, step);

        buffer_append(&in, text, length);
        text += length;
        if (!in_body)
            in_body =
                (result = http_head_read(&head, &in)) == WIRE_COMPLETE && head.framing == FRAMING_CHUNKS;
        if (in_body)
            result = http_chunks_read(&head, &in, rest);
    }
    buffer_printf(rest, "%s%s", buffer_text(&in), text);
    return result;
}

Test(wire, a_request_ends_in_the_same_place_however_it_arrives)
{
    for (size_t step = 1; step < 100; step++) {
        scoped_buffer plain = {0};
        scoped_buffer chunked = {0};

        cr_assert_eq(read_request(POST "Empty:\r\nContent-Length: 2\r\n\r\nabNEXT", step, &plain),
                     WIRE_COMPLETE);
        cr_assert_str_eq(plain.data, "abNEXT");
        cr_assert_eq(read_request(POST
                                  "Transfer-Encoding: Chunked\r\n\r\n01;a=b\r\nx\r\n0\r\nHost: b\r\n\r\nNEXT",
                                  step, &chunked),
                     WIRE_COMPLETE);
        cr_assert_str_eq(chunked.data, "1\r\nx\r\n0\r\n\r\nNEXT");
    }
}

Test(wire, ambiguous_requests_are_malformed)
{
    static const char *const requests[] = {
        POST "Content-Length: 1\r\nContent-Length: 1\r\n\r\n",
        POST "Content-Length: +1\r\n\r\n",
        POST "Content-Length: 1, 1\r\n\r\n",
        POST "Content-Length: 99999999999999999999\r\n\r\n",
        POST "Content-Length : 1\r\n\r\n",
        POST "Transfer-Encoding: chunked\r\nContent-Length: 1\r\n\r\n",
        POST "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked\r\n\r\n",
        POST "Transfer-Encoding: xchunked\r\n\r\n",
        POST "Transfer-Encoding:\r\n\r\n",
        POST "Transfer-Encoding: chunked\r\n\r\nz\r\n",
        "POST /a HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n",
        POST "Host: a\r\nHost: b\r\n\r\n",
        POST "A b: c\r\n\r\n",
        POST "A: b\rHost: c\r\n\r\n",
        "GET /a\tb HTTP/1.1\r\n\r\n",
        "GET /a\r\n\r\n",
    };

    for (size_t i = 0; i < ARRAY_COUNT(requests); i++)
        for (size_t step = 1; step <= 1000; step *= 1000) {
            scoped_buffer rest = {0};

            cr_assert_eq(read_request(requests[i], step, &rest), WIRE_MALFORMED, "%s", requests[i]);
        }
}

Test(wire, a_url_names_the_host_after_its_user)
{
    static const char *const cases[][3] = {
        {"HTTP://a.test@B.test:81?x=/y#z", "b.test:81", "/?x=/y"},
        {"http://a.test/@b.test", "a.test:80", "/@b.test"},
        {"http://a.test#@b.test/", "a.test:80", "/"},
    };

    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        scoped_text target = NULL;
        char endpoint[ENDPOINT_SIZE];
        struct host host;
        uint16_t port;
        struct error err;

        cr_assert_eq(http_split_url(cases[i][0], &host, &port, &target, &err), 0);
        endpoint_format(&host, port, endpoint);
        cr_assert_str_eq(endpoint, cases[i][1]);
        cr_assert_str_eq(target, cases[i][2]);
    }
}

/* OpenSSL's own hello, in records of at most `record_size` bytes. */
static void make_hello(const char *name, size_t record_size, struct buffer *out)
{
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    SSL *session = SSL_new(context);
    char *bytes;

    SSL_set_bio(session, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    SSL_set_tlsext_host_name(session, name);
    SSL_connect(session);
    for (size_t length = (size_t)BIO_get_mem_data(SSL_get_wbio(session), &bytes), at = 5; at < length;
         at += record_size) {
        const size_t size = length - at < record_size ? length - at : record_size;

        buffer_append(out, (uint8_t[]){22, 3, 1, size >> 8, size & 0xff}, 5);
        buffer_append(out, bytes + at, size);
    }
    SSL_free(session);
    SSL_CTX_free(context);
}

Test(wire, a_hello_gives_its_name_however_it_is_split)
{
    for (size_t record_size = 1; record_size < 10000; record_size *= 7) {
        scoped_buffer bytes = {0};
        struct hello hello;

        make_hello("Example.COM", record_size, &bytes);
        for (size_t length = 0; length < bytes.length; length++)
            cr_assert_eq(hello_read(bytes.data, length, &hello), WIRE_INCOMPLETE);
        cr_assert_eq(hello_read(bytes.data, bytes.length, &hello), WIRE_COMPLETE);
        cr_assert_str_eq(hello.name.text, "example.com");
    }
}

Test(wire, a_hello_may_lack_a_name_but_not_hide_one)
{
    scoped_buffer nameless = {0};
    scoped_buffer unreadable = {0};
    scoped_buffer after_an_alert = {0};
    struct hello hello;

    make_hello(NULL, 10000, &nameless);
    cr_assert(hello_read(nameless.data, nameless.length, &hello) == WIRE_COMPLETE && !hello.has_name);
    make_hello("a b", 10000, &unreadable);
    cr_assert_eq(hello_read(unreadable.data, unreadable.length, &hello), WIRE_MALFORMED);
    hello_write_denial(&after_an_alert);
    make_hello("example.com", 10000, &after_an_alert);
    cr_assert_eq(hello_read(after_an_alert.data, after_an_alert.length, &hello), WIRE_MALFORMED);
    cr_assert(hello_read("SSH-2.0", 7, &hello) == WIRE_COMPLETE && !hello.is_tls);
}

Test(wire, socks_takes_only_connect)
{
    static const struct {
        const char *bytes;
        size_t length;
        enum socks_status status;
    } cases[] = {
        {"\5\1\0\1\300\0\2\7\0\120", 10, SOCKS_GRANTED},
        {"\5\2\0\1\300\0\2\7\0\120", 10, SOCKS_BAD_COMMAND},
        {"\5\3\0\1\300\0\2\7\0\120", 10, SOCKS_BAD_COMMAND},
        {"\5\1\0\3\3a\0b\0\120", 10, SOCKS_BAD_ADDRESS},
        {"\5\1\0\3\1a\0\0", 8, SOCKS_BAD_ADDRESS},
    };

    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        scoped_buffer in = {0};
        scoped_buffer out = {0};
        struct host host;
        uint16_t port;

        buffer_append(&in, cases[i].bytes, cases[i].length);
        if (socks_read_request(&in, &out, &host, &port) == WIRE_COMPLETE)
            cr_assert(cases[i].status == SOCKS_GRANTED && strcmp(host.text, "192.0.2.7") == 0 && port == 80);
        else
            cr_assert_eq(out.data[1], cases[i].status);
    }
}

static struct address assign(void *names, const struct host *name)
{
    return stub_names_assign(names, (struct owner){1, 2}, name);
}

Test(wire, the_stub_answers_only_addresses_of_names)
{
    static const struct {
        const char *name;
        int type, code, answers;
    } cases[] = {
        {"example.com", ns_t_a, ns_r_noerror, 1},   {"example.com", ns_t_aaaa, ns_r_noerror, 0},
        {"example.com", ns_t_txt, ns_r_noerror, 0}, {"7.2.0.192.in-addr.arpa", ns_t_ptr, ns_r_nxdomain, 0},
        {"a\\.b.test", ns_t_a, ns_r_nxdomain, 0},   {"nas.home.arpa", ns_t_a, ns_r_noerror, 1},
    };
    static struct stub_names names;

    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        uint8_t query[512], reply[DNS_REPLY_MAX];
        const int length = res_mkquery(ns_o_query, cases[i].name, ns_c_in, cases[i].type, NULL, 0, NULL,
                                       query, sizeof query);
        ns_msg message;

        cr_assert_eq(ns_initparse(reply,
                                  (int)dns_answer(query, (size_t)length, assign, &names, reply,
                                                  &(struct dns_wanted){0}),
                                  &message),
                     0);
        cr_assert_eq(ns_msg_getflag(message, ns_f_rcode), cases[i].code, "%s", cases[i].name);
        cr_assert_eq(ns_msg_count(message, ns_s_an), cases[i].answers);
    }
}

Test(wire, a_stub_address_tells_the_name_and_the_call_in_its_own_environment)
{
    static struct stub_names names;
    const struct host name = {.text = "example.com"};
    const struct address first = stub_names_assign(&names, (struct owner){1, 2}, &name);
    const struct address second = stub_names_assign(&names, (struct owner){1, 3}, &name);
    struct host host;

    host_from_address(&second, &host);
    cr_assert_eq(stub_names_restore(&names, 4, &host), 0);
    cr_assert_eq(stub_names_restore(&names, 1, &host), 3);
    cr_assert(host_equal(&host, &name));
    stub_names_forget(&names, (struct owner){1, 2});
    host_from_address(&first, &host);
    cr_assert_eq(stub_names_restore(&names, 1, &host), 0);
    for (int i = 0; i < 140000; i++) { /* More than the range has addresses. */
        snprintf(host.text, sizeof host.text, "h%d.test", i);
        stub_names_assign(&names, (struct owner){1, 3}, &host);
    }
    cr_assert_leq(names.by_name.count, 32 * 1024);
}
