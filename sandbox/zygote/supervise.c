#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "sandbox/zygote/init.h"
#include "sandbox/zygote/say.h"

struct supervision {
    pid_t command;
    int supervisor;
    struct message_reader reader;
    struct usage *usage;
    bool frozen; /* The supervisor stopped everything, and need not be told. */
    int status;  /* Negative while the command runs. */
};

static void signal_command(struct supervision *supervision, int signal)
{
    if (signal == SIGSTOP || signal == SIGCONT) {
        supervision->frozen = signal == SIGSTOP;
        kill(-1, signal);
    } else if (kill(-supervision->command, signal) < 0) {
        kill(supervision->command, signal);
    }
}

/* Returns false when the supervisor has gone. */
static bool read_supervisor(struct supervision *supervision)
{
    struct error err;
    int result = message_reader_fill(&supervision->reader, supervision->supervisor, &err);

    while (result >= 0) {
        scoped_message message = {0};

        if ((result = message_reader_next(&supervision->reader, &message, &err)) == 0)
            return true;
        if (result > 0)
            signal_command(supervision, (int)json_integer(message.body, "signal", 0));
    }
    return result == -EAGAIN;
}

static void reap(struct supervision *supervision)
{
    struct error unheard;

    for (;;) {
        siginfo_t child = {0};

        if (waitid(P_ALL, 0, &child, WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL) < 0 ||
            child.si_pid == 0)
            return;

        const bool stopped = child.si_code == CLD_STOPPED || child.si_code == CLD_TRAPPED;

        if (child.si_pid == supervision->command && stopped && !supervision->frozen) {
            plan_say(supervision->supervisor, json_typed("stopped"), NULL, 0, &unheard);
        } else if (child.si_pid == supervision->command && !stopped) {
            usage_read(supervision->usage); /* While the command still counts. */
            supervision->status = child.si_code == CLD_EXITED ? child.si_status : 128 + child.si_status;
        }
        waitid(P_PID, (id_t)child.si_pid, &child, (stopped ? WSTOPPED : WEXITED) | WNOHANG | __WALL);
    }
}

static void read_signals(struct supervision *supervision, int signals)
{
    struct signalfd_siginfo signal;

    while (read(signals, &signal, sizeof signal) == sizeof signal) {
        /* The terminal has gone, which the kernel tells only the session's leader. */
        if (signal.ssi_signo == SIGHUP && signal.ssi_code == SI_KERNEL) {
            signal_command(supervision, SIGHUP);
            signal_command(supervision, SIGCONT);
        }
    }
    reap(supervision);
}

/* The init's own exit would end them too, but only after the slow work of taking the namespaces down. */
static unsigned end_the_rest(void)
{
    if (waitpid(-1, NULL, WNOHANG | __WALL) < 0 && errno == ECHILD)
        return 0;
    kill(-1, SIGSTOP);

    const unsigned living = usage_count_living();

    kill(-1, SIGKILL);
    while (waitpid(-1, NULL, __WALL) > 0)
        continue;
    return living;
}

bool init_supervise(pid_t command, int supervisor, int signals, struct usage *usage,
                    struct listener *listener, struct ending *ret)
{
    struct supervision supervision = {
        .command = command, .supervisor = supervisor, .usage = usage, .status = -1};
    uint64_t last_reading = clock_steady_ms();

    while (supervision.status < 0) {
        struct pollfd waits[] = {{supervisor, POLLIN}, {signals, POLLIN}, {listener->fd, POLLIN}};

        if (poll(waits, ARRAY_COUNT(waits), usage->interval_ms) < 0 && errno != EINTR)
            return false;
        if (waits[0].revents && !read_supervisor(&supervision))
            return false;
        if (waits[2].revents && listener_serve(listener, &(struct error){0}) < 0)
            return false;
        if (waits[1].revents)
            read_signals(&supervision, signals);
        if (clock_steady_ms() - last_reading >= (uint64_t)usage->interval_ms) {
            usage_read(usage);
            last_reading = clock_steady_ms();
        }
        if (usage->limits_hit & SANDBOX_LIMIT_MEMORY)
            kill(-1, SIGKILL);
    }
    *ret = (struct ending){.status = supervision.status,
                           .limits_hit = usage->limits_hit,
                           .left_behind = end_the_rest(),
                           .has_broker = listener->has_broker};
    return true;
}
