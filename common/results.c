#include "common/results.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "common/error.h"
#include "common/status.h"

int command_flush(int status)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    if (errno == EPIPE) /* The reader, such as head, has all it wants. */
        return status;
    tell_user("write the results: %s", strerror(errno));
    return status ? status : EXIT_NO;
}
