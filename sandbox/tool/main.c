#include "sandbox/tool/tool.h"

static const struct {
    const char *name;
    tool_function *run;
} tools[] = {
    {"read_file", tool_read_file},       {"read_whole_file", tool_read_whole_file},
    {"write_file", tool_write_file},     {"edit_file", tool_edit_file},
    {"apply_patch", tool_apply_patch},   {"search", tool_search},
    {"instructions", tool_instructions}, {"paths", tool_paths},
};

int main(int argc, char **argv)
{
    for (size_t i = 0; argc == 2 && i < ARRAY_COUNT(tools); i++)
        if (text_equal(argv[1], tools[i].name))
            return tool_run(tools[i].run);
    return tool_run(NULL);
}
