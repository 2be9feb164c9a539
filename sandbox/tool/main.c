#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/message.h"
#include "sandbox/tool/tool.h"

static const struct {
    const char *name;
    int (*run)(const cJSON *arguments, struct error *err);
} tools[] = {
    {"read_file", tool_read_file},       {"read_whole_file", tool_read_whole_file},
    {"write_file", tool_write_file},     {"edit_file", tool_edit_file},
    {"apply_patch", tool_apply_patch},   {"fetch", tool_fetch},
    {"instructions", tool_instructions},
};

static int run(const char *name, struct error *err)
{
    scoped_buffer input = {0};
    scoped_json arguments = NULL;

    for (size_t i = 0; i < ARRAY_COUNT(tools); i++) {
        if (!text_equal(name, tools[i].name))
            continue;
        if (fd_read_all(STDIN_FILENO, MESSAGE_BYTES_MAX, &input) < 0)
            return error_say(err, EMSGSIZE, "the arguments are past the limit of 16 MiB");
        if (json_parse(input.data, input.length, &arguments, err) < 0)
            return error_wrap(err, "read the arguments");
        return tools[i].run(arguments, err);
    }
    return error_say(err, EINVAL, "postern-tool is run by postern, not by hand");
}

int main(int argc, char **argv)
{
    struct error err;

    if (run(argc == 2 ? argv[1] : "", &err) == 0)
        return 0;
    printf("Error: %s\n", err.text);
    return 1;
}
