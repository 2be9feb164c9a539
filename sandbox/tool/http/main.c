/* postern-http fetch, and postern-http mcp URL [HEADER...]. The supervisor starts it; people don't. */
#include <stdio.h>

#include "sandbox/tool/http/http.h"
#include "sandbox/tool/tool.h"

int main(int argc, char **argv)
{
    struct error err;

    if (argc < 3 || !text_equal(argv[1], "mcp"))
        return tool_run(argc == 2 && text_equal(argv[1], "fetch") ? tool_fetch : NULL);
    if (mcp_bridge_run(argv[2], argv + 3, &err) == 0)
        return 0;
    fprintf(stderr, "%s\n", err.text);
    return 1;
}
