/* supervisor/session/commands.h: the commands that open a session. Each gets the words from its own name on.
 */
#pragma once

int command_run(int argc, char **argv);
int command_agent(int argc, char **argv);
int command_resume(int argc, char **argv);
int command_serve(int argc, char **argv);
int command_mcp(int argc, char **argv);
int command_acp_relay(int argc, char **argv);
