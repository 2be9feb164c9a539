/* supervisor/session/commands.h: the commands that open a session. Each gets the words from its own name on.
 */
#pragma once

int command_run(int argc, char **argv);
int command_drive(int argc, char **argv); /* Every session with a front end. */
