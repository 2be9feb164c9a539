/* Takes the place of one of Postern's helpers, and says on its channel whatever its script says. A helper may
 * have no file to read, so the test writes the script into a copy of this program. Its lines are:
 *
 *   role WORD PROGRAM   unless the first argument is WORD, become PROGRAM
 *   send COUNT TEXT     a frame with that many descriptors
 *   claim BYTES         only the header of a frame that long
 *   await TEXT          read until TEXT has come
 *   switch              use the last descriptor that came as the channel; a second one goes back
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

char script[64 * 1024] = "(the stand-in's script)";

static int channel = 3, last_received = -1;

union control {
    struct cmsghdr header;
    char space[CMSG_SPACE(16 * sizeof(int))];
};

static void send_frame(uint32_t claimed, uint32_t fd_count, char *text)
{
    uint32_t header[] = {claimed, fd_count};
    struct iovec parts[] = {{header, sizeof header}, {text, strlen(text)}};
    union control control = {{CMSG_LEN(fd_count * sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};
    const struct msghdr message = {.msg_iov = parts,
                                   .msg_iovlen = 2,
                                   .msg_control = fd_count ? &control : NULL,
                                   .msg_controllen = fd_count ? CMSG_SPACE(fd_count * sizeof(int)) : 0};
    int ends[2];

    if (pipe(ends) < 0)
        exit(1);
    for (uint32_t i = 0; i < fd_count; i++)
        memcpy(CMSG_DATA(&control.header) + i * sizeof(int), ends, sizeof(int));
    sendmsg(channel, &message, MSG_NOSIGNAL);
}

static void await(const char *text)
{
    static char heard[1024 * 1024];
    static size_t length;
    char *found;

    while (!(found = memmem(heard, length, text, strlen(text)))) {
        union control control = {0};
        struct msghdr message = {.msg_iov = &(struct iovec){heard + length, sizeof heard - length},
                                 .msg_iovlen = 1,
                                 .msg_control = &control,
                                 .msg_controllen = sizeof control};
        const ssize_t got = recvmsg(channel, &message, 0);

        if (got <= 0)
            exit(1);
        if (message.msg_controllen > 0)
            memcpy(&last_received, CMSG_DATA(&control.header), sizeof(int));
        length += (size_t)got;
    }
    memset(heard, 0, (size_t)(found - heard) + strlen(text));
}

int main(int argc, char **argv)
{
    alarm(30);
    for (char *rest = script, *line; (line = strsep(&rest, "\n"));) {
        const char *verb = strsep(&line, " ");

        if (strcmp(verb, "role") == 0) {
            const char *word = strsep(&line, " ");

            if (argc < 2 || strcmp(word, argv[1]) != 0)
                return execv(line, argv);
        } else if (strcmp(verb, "send") == 0) {
            const uint32_t fd_count = (uint32_t)strtoul(strsep(&line, " "), NULL, 10);

            send_frame((uint32_t)strlen(line), fd_count, line);
        } else if (strcmp(verb, "claim") == 0) {
            send_frame((uint32_t)strtoul(line, NULL, 10), 0, "");
        } else if (strcmp(verb, "await") == 0) {
            await(line);
        } else if (strcmp(verb, "switch") == 0) {
            const int left = channel;

            channel = last_received;
            last_received = left;
        }
    }
    return 0;
}
