/* batch/commands.h: the subcommands of `postern batch`. argv[0] is the subcommand's name. */
#pragma once

int batch_run(int argc, char **argv);
int batch_render(int argc, char **argv);
int batch_pod(int argc, char **argv);
