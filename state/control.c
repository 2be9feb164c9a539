#include "state/control.h"

#include <stdio.h>
#include <sys/socket.h>

#include "state/places.h"

char *control_folder(void)
{
    return text_format("%s/control", place_state());
}

/* A socket's path holds 107 bytes and the state folder's may be longer, so it goes by the open folder. */
struct sockaddr_un control_address(int folder, const char *session)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/%s", folder, session);
    return address;
}
