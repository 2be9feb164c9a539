/* postern-proxy [FILES]: the files of certificates that vouch for servers, one a line. */
#include "netproxy/proxy.h"
#include "netproxy/tls/tls.h"

int main(int argc, char **argv)
{
    trust_read_files(argc > 1 ? argv[1] : NULL);
    proxy_run();
}
