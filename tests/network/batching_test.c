#include <netinet/in.h>
#include <poll.h>
#include <sched.h>
#include <sys/socket.h>

#include "netproxy/batching.h"
#include "tests/support/lab.h"

enum {
    MIB = 1024 * 1024
};

static void connect_pair(int pair[2])
{
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    const int listener = socket(AF_INET, SOCK_STREAM, 0);

    cr_assert_eq(bind(listener, (struct sockaddr *)&address, sizeof address), 0);
    listen(listener, 1);
    getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof address});
    pair[0] = socket(AF_INET, SOCK_STREAM, 0);
    cr_assert_eq(connect(pair[0], (struct sockaddr *)&address, sizeof address), 0);
    pair[1] = accept(listener, NULL, NULL);
}

static bool wakes(int fd, int patience_ms)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, patience_ms) == 1;
}

Test(batching, a_short_last_batch_waits_only_for_the_pause)
{
    struct batching batching = {0};
    int pair[2];

    connect_pair(pair);
    sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){0});
    batching_count(&batching, uv_default_loop(), pair[1], 15 * MIB);
    cr_assert_eq(sched_getscheduler(0), SCHED_OTHER);
    batching_count(&batching, uv_default_loop(), pair[1], MIB);
    cr_assert_eq(sched_getscheduler(0), SCHED_BATCH);
    cr_assert_eq(write(pair[0], "end", 3), 3);
    cr_assert_not(wakes(pair[1], 20));
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    cr_assert(wakes(pair[1], 30000));
    cr_assert_eq(sched_getscheduler(0), SCHED_OTHER);
}

Test(batching, leaves_the_users_own_scheduling_policy)
{
    struct batching batching = {0};
    int pair[2];

    connect_pair(pair);
    sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){0});
    batching_count(&batching, uv_default_loop(), pair[1], 16 * MIB);
    cr_assert_eq(sched_getscheduler(0), SCHED_IDLE);
    batching_end(&batching);
    cr_assert_eq(sched_getscheduler(0), SCHED_IDLE);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}
