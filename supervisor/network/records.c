/* Looking up SRV and TXT records of a name that was allowed. The proxy reads the answer, from a socket. */
#include <netdb.h>
#include <resolv.h>
#include <sys/socket.h>

#include "common/fd.h"
#include "supervisor/base/work.h"
#include "supervisor/network/connection.h"

enum {
    SEARCHES_MAX = 32
};

struct search {
    char *name;
    int type, socket;
};

static size_t search_count;

/* A name without such records gets a bare header, and a failure nothing. */
static void run_search(void *context)
{
    const struct search *search = context;
    unsigned char answer[16 * 1024] = {0};
    const int length = res_query(search->name, ns_c_in, search->type, answer, sizeof answer);

    if (length > 0 || h_errno == NO_DATA || h_errno == HOST_NOT_FOUND)
        send(search->socket, answer,
             length > 0 && length <= (int)sizeof answer ? (size_t)length : NS_HFIXEDSZ, MSG_NOSIGNAL);
}

static void on_searched(void *context)
{
    struct search *search = context;

    search_count--;
    fd_drop(&search->socket);
    free(search->name);
    free(search);
}

void records_look_up(struct connection *connection)
{
    const char *labels = dns_services[connection->query].labels;
    int pair[2];

    if (search_count == SEARCHES_MAX || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0) {
        connection_fail(connection, "too many look-ups are under way");
        return;
    }

    struct search *search = NEW(struct search);

    *search = (struct search){text_format("%s%s", labels, connection->host.text),
                              *labels ? ns_t_srv : ns_t_txt, pair[0]};
    search_count++;
    work_start(run_search, on_searched, search);
    proxy_process_tell(connection->network, connection_message(connection, "allowed"), pair[1]);
    fd_drop(&pair[1]);
    connection_end(connection, NULL);
}
