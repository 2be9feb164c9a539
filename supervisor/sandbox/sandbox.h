/* supervisor/sandbox/sandbox.h: environments and calls, built by postern-sandbox, of which each environment
 * has one.
 *
 * Promises:  if a wall can't be built, nothing runs and the error names the cause and the cure. Nothing here
 *            waits. Handlers run from the loop, never from inside these calls.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <uv.h>

#include "common/json.h"
#include "common/workspace_view.h"

/* ---- Environments */

struct sandbox;

/* The host's paths that a call is given, beside the workspace. Absolute. */
struct sandbox_files {
    struct strings read, write;
};

struct sandbox_spec {
    const char *workspace; /* A real path; NULL for an environment that runs one of Postern's helpers. */
    const char *home;      /* The lasting private home, which is made as needed; NULL for a throwaway one. */
    const struct strings *private_paths; /* Postern's configuration and state, which no view may bring in. */
    const char *user;                    /* --user, or NULL. */
    uint64_t tmp_mb;                     /* 0 for the default. */

    /* The environment stands. The calls below sandbox_start need that. */
    void (*on_ready)(void *context);
    /* It could not be built, or its zygote has died. Each running call gets its on_end too. */
    void (*on_lost)(void *context, const struct error *why);
    void *context;
};

/* Lets the next environment, which must have a workspace, get its network while its spec is worked out. */
void sandbox_start_early(void);
/* Starts the zygote without waiting for it, and copies what it needs of spec. */
int sandbox_start(const struct sandbox_spec *spec, struct sandbox **ret, struct error *err);
pid_t sandbox_zygote(const struct sandbox *sandbox); /* Every process of its calls descends from this one. */

/* Which walls are up, for the audit log:
 * {"namespaces":true,"seccomp":true,"landlock":true,"capture":true,...}. */
const cJSON *sandbox_walls(const struct sandbox *sandbox);
/* The listener that captured TCP arrives at, borrowed; -1 where capture is missing. */
int sandbox_capture_listener(const struct sandbox *sandbox);
/* The handler owns `socket`. After a failure it is -1. */
typedef void sandbox_socket_handler(void *context, int socket, const struct error *why);
/* A TCP socket inside the environment's network namespace, listening at or connected to a literal address. */
void sandbox_socket(struct sandbox *sandbox, const char *address, uint16_t port, bool listens,
                    sandbox_socket_handler *on_socket, void *context);
void sandbox_cancel(struct sandbox *sandbox, const void *context); /* No handler runs with this context. */

/* Whether a call could be given this absolute path in files->read or files->write. */
int sandbox_check_path(const struct sandbox *sandbox, const char *path, bool writable, struct error *err);
/* The real paths of those in `write` that lie neither in the workspace nor in an earlier one. */
int sandbox_find_roots(const struct sandbox *sandbox, const struct strings *write, struct strings *ret,
                       struct error *err);
/* Kills every call; each still gets its on_end. Safe inside a handler, and accepts NULL. */
void sandbox_close(struct sandbox *sandbox);

/* ---- Calls */

struct sandbox_call;

/* A host path that Postern itself puts into the view. It may lie in private_paths. */
struct sandbox_bind {
    const char *source, *target; /* Through no symbolic link. */
    bool writable;
};

struct sandbox_ending {
    int status;                  /* The exit status, or 128 + N for signal N. */
    unsigned limits_hit;         /* Bits of enum sandbox_limit. */
    unsigned left_behind;        /* How many background processes were ended with the call. */
    bool has_broker;             /* A broker may have been started for it, and may still be at work. */
    const struct error *failure; /* Why the command never ran. The status is then 125, 126 or 127. */
    bool lost;                   /* The zygote died under it. */
    const cJSON *report;         /* The "ended" message, with its `notes` and `programs`. May be NULL. */
};

struct sandbox_call_ends;

struct sandbox_call_spec {
    const char *const *argv; /* Ends in NULL. argv[0] is looked up in the sandbox's PATH. */
    bool helper;             /* argv[0] names a program in libexec instead. */
    const char *workdir;     /* Absolute, or relative to the workspace; NULL for the workspace. */

    const struct sandbox_files *files; /* NULL for none. */
    const struct workspace_view *view; /* NULL only in an environment without a workspace. */
    bool read_only_workspace;          /* Plan mode: the workspace and files->write are read-only. */
    bool files_are_locked;             /* The settings may bring no folder that `files` lacks. */
    const struct sandbox_bind *binds;
    size_t bind_count;
    const struct strings *pass_variables; /* Names to let through beside the allow-list. May be NULL. */
    const struct strings *set_variables;  /* NAME=VALUE, applied last. May be NULL. */
    uint64_t processes, memory_mb;        /* 0 for the default. */

    bool on_terminal[3];   /* Which of descriptors 0 to 2 are the call's new terminal; the rest are pipes. */
    struct winsize window; /* That terminal's first size. */
    bool merge_output;     /* Descriptors 1 and 2 share one pipe. */
    bool with_channel;     /* Descriptor 3 is a Unix stream socket to the supervisor. */

    /* The command runs. The handler owns each of the ends; one that does not apply is -1. */
    void (*on_start)(void *context, const struct sandbox_call_ends *ends);
    void (*on_stop)(void *context); /* The command was stopped, as by Ctrl-Z. May be NULL. */
    /* Every process of the call has ended. */
    void (*on_end)(void *context, const struct sandbox_ending *ending);
    void *context;
};

/* The supervisor's ends. */
struct sandbox_call_ends {
    int stdio[3];
    int terminal;
    int channel;
    int proxy_listener;    /* Where the call's proxy variables point. -1 without a workspace. */
    int dns_socket;        /* Bound UDP, where the call's resolv.conf points. -1 without capture. */
    int identity_listener; /* Where git's stubs ask for the user's keys. */
};

/* Comes before each call, so that the zygote checks the walls that it has built ahead. */
void sandbox_expect_call(struct sandbox *sandbox);
/* Unless this fails, on_end follows, and before it on_start if the command gets to run. */
int sandbox_call_start(struct sandbox *sandbox, const struct sandbox_call_spec *spec,
                       struct sandbox_call **ret, struct error *err);

/* Adds masks to the view of a call that runs. If they can't be laid, the call is killed and on_failure runs.
 */
void sandbox_call_mask(struct sandbox_call *call, const struct path_masks *masks,
                       void (*on_failure)(void *context, const struct error *why));

/* Signals the command's process group. SIGKILL, SIGSTOP and SIGCONT reach every process of the call. */
void sandbox_call_signal(struct sandbox_call *call, int signal);
/* Kills the call if it still runs, and does not wait for that; on_end does not run afterwards. Safe inside a
 * handler, and accepts NULL. */
void sandbox_call_close(struct sandbox_call *call);
