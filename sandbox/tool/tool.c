#include "sandbox/tool/tool.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/message.h"

static int run_with_arguments(tool_function *tool, struct error *err)
{
    scoped_buffer input = {0};
    scoped_json arguments = NULL;

    if (!tool)
        return error_say(err, EINVAL, "this program is run by postern, not by hand");
    if (fd_read_all(STDIN_FILENO, MESSAGE_BYTES_MAX, &input) < 0)
        return error_say(err, EMSGSIZE, "the arguments are past the limit of 16 MiB");
    if (json_parse(input.data, input.length, &arguments, err) < 0)
        return error_wrap(err, "read the arguments");
    return tool(arguments, err);
}

int tool_run(tool_function *tool)
{
    struct error err;

    if (run_with_arguments(tool, &err) == 0)
        return 0;
    printf("Error: %s\n", err.text);
    return 1;
}
