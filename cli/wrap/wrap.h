/* cli/wrap/wrap.h: `postern wrap`, which turns a preset into a `postern run`. */
#pragma once

int command_wrap(int argc, char **argv);
/* What the supervisor becomes when the agent has ended: SESSION STATUS staged|direct. Returns that status. */
int command_wrap_summary(int argc, char **argv);
