/* `postern MODE --drive=FD OPTIONS`, which postern-cli runs once it has read a front end's command line. */
#include "supervisor/session/commands.h"

#include <errno.h>
#include <string.h>

#include "common/fd.h"
#include "common/status.h"
#include "supervisor/boundary/boundary.h"
#include "supervisor/frontend/state.h"

static const struct frontend_mode modes[] = {
    {"agent", ASK_TERMINAL, STATE_DRIVES_AGENT},
    {"serve", ASK_QUEUE, STATE_DRIVES_AGENT | STATE_IS_PERSON | STATE_ADDS_WORKSPACES},
    {"mcp", ASK_NEVER, STATE_MAY_BE_PERSON},
    {"acp", ASK_NEVER, STATE_MAY_BE_PERSON | STATE_RELAYS},
};

static int read_start(const char *flag, cJSON **ret, struct error *err)
{
    scoped_buffer text = {0};
    uint64_t number;
    scoped_fd file = text_to_number(flag + strlen("--drive="), INT_MAX, &number) ? (int)number : -1;

    if (fd_read_all(file, MESSAGE_BYTES_MAX, &text) < 0)
        return error_say(err, EINVAL, "--drive is for postern's own use");
    return json_parse(text.data, text.length, ret, err);
}

int command_drive(int argc, char **argv)
{
    const struct flag_syntax syntax = {.help = "", .most_words = SIZE_MAX};
    scoped_options options = {0};
    scoped_json start = NULL;
    struct error err;

    if (read_start(argv[1], &start, &err) < 0 ||
        options_parse(&syntax, true, argc - 1, argv + 1, &options, &err) < 0)
        return command_fail(EXIT_USAGE, &err);
    for (size_t i = 0; i < ARRAY_COUNT(modes); i++)
        if (text_equal(json_text(start, "mode"), modes[i].name))
            return frontend_run(&options, &modes[i], start);
    return EXIT_USAGE;
}
