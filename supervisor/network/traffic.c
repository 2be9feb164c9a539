/* Only linux/tcp.h has these counts, and it can't share a file with netinet/tcp.h, which libuv includes. */
#include "supervisor/network/traffic.h"

#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/socket.h>

enum {
    /* The states that come after the peer's FIN, as bits: CLOSE, CLOSE_WAIT, LAST_ACK and CLOSING. */
    AFTER_FIN = 1 << 7 | 1 << 8 | 1 << 9 | 1 << 11,
};

struct traffic traffic_of(int socket)
{
    struct tcp_info info = {0};

    if (socket >= 0)
        getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    if (info.tcpi_bytes_received > 0 && AFTER_FIN & 1 << info.tcpi_state)
        info.tcpi_bytes_received--; /* A FIN counts as a byte. */
    return (struct traffic){info.tcpi_bytes_sent - info.tcpi_bytes_retrans + info.tcpi_notsent_bytes,
                            info.tcpi_bytes_received};
}
