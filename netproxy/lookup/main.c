/* postern-lookup NAME: looks up the SRV record of a service's name, or the TXT record of any other.
 *
 * Its channel leads to the proxy, which reads the answer. A name without such records gets a bare header, and
 * a failure nothing.
 */
#include <netdb.h>
#include <resolv.h>
#include <unistd.h>

#include "common/helper.h"

int main(int argc, char **argv)
{
    static unsigned char answer[16 * 1024];

    if (argc != 2)
        return 2;

    const int length =
        res_query(argv[1], ns_c_in, argv[1][0] == '_' ? ns_t_srv : ns_t_txt, answer, sizeof answer);

    if (length > (int)sizeof answer || (length < 0 && h_errno != NO_DATA && h_errno != HOST_NOT_FOUND))
        return 1;
    return write(HELPER_CHANNEL_FD, answer, length < 0 ? NS_HFIXEDSZ : (size_t)length) < 0;
}
