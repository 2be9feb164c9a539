/* common/results.h: making sure that what a command printed has gone out. */
#pragma once

/* Returns `status`, or EXIT_NO in place of success if the results could not be written. */
int command_flush(int status);
