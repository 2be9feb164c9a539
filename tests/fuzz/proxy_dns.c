/* The DNS stub. Whatever it is asked, its reply is a well-formed message. */
#include <arpa/nameser.h>

#include "common/memory.h"
#include "netproxy/wire/dns.h"

static struct address look_up(UNUSED void *context, const struct host *name)
{
    if (name->is_address)
        abort();
    return (struct address){0};
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    uint8_t reply[DNS_REPLY_MAX];
    struct dns_wanted wanted;
    const size_t size = dns_answer(bytes, length, look_up, NULL, reply, &wanted);
    ns_msg message;

    if (size > 0 && ns_initparse(reply, (int)size, &message) < 0)
        abort();
    if (size > 0 && *wanted.host.text) {
        scoped_buffer completed = {0};

        buffer_append(&completed, reply, size);
        dns_add_records(&completed, bytes, length);
    }
    return 0;
}
