#include "cli/commands.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "common/status.h"
#include "common/text.h"

int command_dispatch(const struct command *commands, const char *path, const char *help, int argc,
                     char **argv)
{
    if (argc < 2) {
        fputs(help, stderr);
        return EXIT_USAGE;
    }
    if (text_equal(argv[1], "--help") || text_equal(argv[1], "-h") || text_equal(argv[1], "help")) {
        fputs(help, stdout);
        return 0;
    }
    for (const struct command *command = commands; command->name; command++)
        if (text_equal(argv[1], command->name))
            return command->run(argc - 1, argv + 1);
    tell_user("there is no command \"%s\"; `%s --help` lists them", argv[1], path);
    return EXIT_USAGE;
}
