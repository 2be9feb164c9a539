#include "netproxy/wire/dns.h"

#include <arpa/nameser.h>
#include <resolv.h>
#include <string.h>

#include "common/text.h"
#include "netproxy/netproxy.h"

enum {
    ANSWER_SIZE = 2 + NS_RRFIXEDSZ + NS_INADDRSZ,
    ANSWER_SECONDS = 60,
};

static size_t finish(uint8_t *reply, size_t length, HEADER header, ns_rcode code)
{
    header.rcode = code;
    memcpy(reply, &header, sizeof header);
    return length;
}

static void write_answer(uint8_t *at, const struct address *address)
{
    NS_PUT16(NS_CMPRSFLGS << 8 | NS_HFIXEDSZ, at); /* Points at the question's name. */
    NS_PUT16(ns_t_a, at);
    NS_PUT16(ns_c_in, at);
    NS_PUT32(ANSWER_SECONDS, at);
    NS_PUT16(NS_INADDRSZ, at);
    memcpy(at, address->bytes + ADDRESS_IPV4_OFFSET / 8, NS_INADDRSZ);
}

/* Reverse look-ups have no answer, and an address for ipv4only.arpa would be taken for a NAT64 prefix. */
static bool read_name(const char *text, struct host *ret)
{
    struct error err;

    return host_parse(text, strlen(text), ret, &err) >= 0 && !ret->is_address &&
           !text_ends_with(ret->text, ".in-addr.arpa") && !text_ends_with(ret->text, ".ip6.arpa") &&
           !text_equal(ret->text, "ipv4only.arpa");
}

/* Other names with an underscore are such as gRPC's probes for its settings, which do without an answer. */
static void find_service(const struct host *name, ns_type type, struct dns_wanted *ret)
{
    for (size_t i = 0; i < ARRAY_COUNT(dns_services); i++) {
        const char *labels = dns_services[i].labels;
        struct host host;

        if (type == (*labels ? ns_t_srv : ns_t_txt) && text_starts_with(name->text, labels) &&
            read_name(name->text + strlen(labels), &host) && host.text[0] != '_' && !host_is_localhost(&host))
            *ret = (struct dns_wanted){host, i};
    }
}

size_t dns_answer(const uint8_t *query, size_t length, dns_lookup *lookup, void *context,
                  uint8_t reply[DNS_REPLY_MAX], struct dns_wanted *ret_wanted)
{
    HEADER asked;
    ns_msg message;
    ns_rr question;
    struct host name;

    ret_wanted->host.text[0] = '\0';
    if (length < sizeof asked)
        return 0;
    memcpy(&asked, query, sizeof asked);
    if (asked.qr)
        return 0;

    HEADER header = {.id = asked.id, .qr = 1, .opcode = asked.opcode, .aa = 1, .rd = asked.rd, .ra = 1};

    if (asked.opcode != ns_o_query)
        return finish(reply, NS_HFIXEDSZ, header, ns_r_notimpl);
    if (ns_initparse(query, (int)length, &message) < 0 || ns_msg_count(message, ns_s_qd) != 1 ||
        ns_parserr(&message, ns_s_qd, 0, &question) < 0)
        return finish(reply, NS_HFIXEDSZ, header, ns_r_formerr);

    /* The name fits: ns_parserr has refused any that is longer than 255 bytes. */
    const size_t end = NS_HFIXEDSZ + (size_t)dn_skipname(query + NS_HFIXEDSZ, query + length) + NS_QFIXEDSZ;

    memcpy(reply, query, end);
    header.qdcount = htons(1);
    if (!read_name(ns_rr_name(question), &name))
        return finish(reply, end, header, ns_r_nxdomain);
    if (ns_rr_class(question) == ns_c_in)
        find_service(&name, ns_rr_type(question), ret_wanted);
    if (ns_rr_type(question) != ns_t_a || ns_rr_class(question) != ns_c_in)
        return finish(reply, end, header, ns_r_noerror);

    const struct address address = lookup(context, &name);

    write_answer(reply + end, &address);
    header.ancount = htons(1);
    return finish(reply, end + ANSWER_SIZE, header, ns_r_noerror);
}

static void conclude(struct buffer *reply, ns_rcode code, int answers)
{
    HEADER header;

    memcpy(&header, reply->data, sizeof header);
    header.ancount = htons((uint16_t)answers);
    finish((uint8_t *)reply->data, 0, header, code);
}

/* Both questions have one length, so the answers' compressed names still hold. The sections after them are
 * left out, as they give real addresses. */
void dns_add_records(struct buffer *reply, const uint8_t *answer, size_t length)
{
    ns_msg message;
    ns_rr last;

    if (length == NS_HFIXEDSZ)
        return;

    const int count = ns_initparse(answer, (int)length, &message) < 0 ? 0 : ns_msg_count(message, ns_s_an);

    if (count == 0 || ns_parserr(&message, ns_s_an, count - 1, &last) < 0 ||
        ns_msg_count(message, ns_s_qd) != 1 ||
        NS_HFIXEDSZ + (size_t)dn_skipname(answer + NS_HFIXEDSZ, answer + length) + NS_QFIXEDSZ !=
            reply->length) {
        conclude(reply, ns_r_servfail, 0);
        return;
    }
    buffer_append(reply, answer + reply->length,
                  (size_t)(ns_rr_rdata(last) - answer) + ns_rr_rdlen(last) - reply->length);
    conclude(reply, ns_r_noerror, count);
}

void dns_refuse(struct buffer *reply)
{
    conclude(reply, ns_r_refused, 0);
}
