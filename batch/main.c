/* postern-batch: many tasks, each in sessions of its own. `postern batch` hands over to it. */
#include <stdio.h>

#include "batch/commands.h"
#include "common/flags.h"
#include "common/results.h"
#include "common/status.h"
#include "state/places.h"

static const char help[] =
    "Usage: postern batch run|render TASKS.csv [OPTIONS]\n"
    "\n"
    "Runs a command or the agent on many repositories, each in a sandbox, with one audit trail.\n"
    "\n"
    "  run      on this machine\n"
    "  render   print the same tasks as a Kubernetes Job\n"
    "\n"
    "Examples\n"
    "  postern batch run tasks.csv -o results -j 8\n"
    "  postern batch render tasks.csv --image registry.example.com/postern --volume results | kubectl apply -f -\n"
    "\n"
    "`postern batch COMMAND --help` says more.\n";

static const struct {
    const char *name;
    int (*run)(int argc, char **argv);
} commands[] = {{"run", batch_run}, {"render", batch_render}, {"pod", batch_pod}};

int main(int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : NULL;
    struct error err;

    if (places_init(&err) < 0)
        return command_fail(EXIT_NO, &err);
    for (size_t i = 0; i < ARRAY_COUNT(commands); i++)
        if (text_equal(name, commands[i].name))
            return command_flush(commands[i].run(argc - 1, argv + 1));
    if (text_is_one_of(name, (const char *const[]){"--help", "-h", "help", NULL})) {
        fputs(help, stdout);
        return command_flush(0);
    }
    if (name)
        tell_user("there is no command \"%s\"; `postern batch --help` lists them", name);
    else
        fputs(help, stderr);
    return EXIT_USAGE;
}
