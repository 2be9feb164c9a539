#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "sandbox/holder/init.h"
#include "sandbox/sandbox.h"

struct attendant {
    pid_t command;
    int link;
    struct message_reader reader;
    struct gauge *gauge;
    bool frozen; /* The supervisor stopped everything, and need not be told. */
    int status;  /* Negative while the command runs. */
};

static void signal_command(struct attendant *attendant, int signal)
{
    if (signal == SIGSTOP || signal == SIGCONT) {
        attendant->frozen = signal == SIGSTOP;
        kill(-1, signal);
    } else if (kill(-attendant->command, signal) < 0) {
        kill(attendant->command, signal);
    }
}

/* Returns false when the supervisor has gone. */
static bool obey_supervisor(struct attendant *attendant)
{
    struct error err;
    int result = message_reader_fill(&attendant->reader, attendant->link, &err);

    while (result >= 0) {
        scoped_message message = {0};

        if ((result = message_reader_next(&attendant->reader, &message, &err)) == 0)
            return true;
        if (result > 0)
            signal_command(attendant, (int)json_integer(message.body, "signal", 0));
    }
    return result == -EAGAIN;
}

static void reap(struct attendant *attendant)
{
    struct error unheard;

    for (;;) {
        siginfo_t child = {0};

        if (waitid(P_ALL, 0, &child, WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL) < 0 ||
            child.si_pid == 0)
            return;

        const bool stopped = child.si_code == CLD_STOPPED || child.si_code == CLD_TRAPPED;

        if (child.si_pid == attendant->command && stopped && !attendant->frozen) {
            plan_say(attendant->link, json_typed("stopped"), NULL, 0, &unheard);
        } else if (child.si_pid == attendant->command && !stopped) {
            gauge_read(attendant->gauge); /* While the command still counts. */
            attendant->status = child.si_code == CLD_EXITED ? child.si_status : 128 + child.si_status;
        }
        waitid(P_PID, (id_t)child.si_pid, &child, (stopped ? WSTOPPED : WEXITED) | WNOHANG | __WALL);
    }
}

static void heed_signals(struct attendant *attendant, int signals)
{
    struct signalfd_siginfo signal;

    while (read(signals, &signal, sizeof signal) == sizeof signal) {
        /* The terminal has gone, which the kernel tells only the session's leader. */
        if (signal.ssi_signo == SIGHUP && signal.ssi_code == SI_KERNEL) {
            signal_command(attendant, SIGHUP);
            signal_command(attendant, SIGCONT);
        }
    }
    reap(attendant);
}

/* The init's own exit would end them too, but only after the slow work of taking the namespaces down. */
static unsigned end_the_rest(void)
{
    if (waitpid(-1, NULL, WNOHANG | __WALL) < 0 && errno == ECHILD)
        return 0;
    kill(-1, SIGSTOP);

    const unsigned living = gauge_count_living();

    kill(-1, SIGKILL);
    while (waitpid(-1, NULL, __WALL) > 0)
        continue;
    return living;
}

static void report_end(const struct attendant *attendant, bool has_broker)
{
    cJSON *body = json_typed("ended");
    struct error unheard;

    json_set_integer(body, "left_behind", end_the_rest());
    json_set_flag(body, "broker", has_broker);
    json_set_integer(body, "status", attendant->status);
    json_set_integer(body, "limits", attendant->gauge->limits_hit);
    plan_say(attendant->link, body, NULL, 0, &unheard);
}

void init_attend(pid_t command, int link, int signals, struct gauge *gauge, struct listener *listener)
{
    struct attendant attendant = {.command = command, .link = link, .gauge = gauge, .status = -1};
    uint64_t last_reading = clock_steady_ms();

    while (attendant.status < 0) {
        struct pollfd waits[] = {{link, POLLIN}, {signals, POLLIN}, {listener->fd, POLLIN}};

        if (poll(waits, ARRAY_COUNT(waits), gauge->interval_ms) < 0 && errno != EINTR)
            return;
        if (waits[0].revents && !obey_supervisor(&attendant))
            return;
        if (waits[2].revents && listener_hear(listener, &(struct error){0}) < 0)
            return;
        if (waits[1].revents)
            heed_signals(&attendant, signals);
        if (clock_steady_ms() - last_reading >= (uint64_t)gauge->interval_ms) {
            gauge_read(gauge);
            last_reading = clock_steady_ms();
        }
        if (gauge->limits_hit & SANDBOX_LIMIT_MEMORY)
            kill(-1, SIGKILL);
    }
    report_end(&attendant, listener->has_broker);
}
