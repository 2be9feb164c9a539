/* sandbox/plan.h: what the supervisor asks postern-sandbox to build, and the messages between them.
 * This folder's one public header.
 *
 * The supervisor decides what a sandbox holds beyond the fixed base, and the zygote builds it. Paths,
 * arguments and variables are bytes, which JSON can't carry, so a plan travels as a file of words beside its
 * message.
 *
 *   to the zygote     environment [plan]         ready {capture, landlock, ...} [capture listener]
 *                     socket {address, port, listens}   socket [socket]
 *                     cover {call} [plan]        covered
 *                     expect                     nothing: a call follows once the survey has answered
 *                     call {call} [plan, link]   nothing: the call's init answers on the link
 *                     brokered_call {call} [plan, link, the broker's channel, its setup]
 *   zygote to init    order {has_cgroup} [plan, network namespace, link]
 *                     rehearse [plan, network namespace]   built; an order follows
 *   init to zygote    listener {pending} [seccomp listener]
 *   to an init        signal {signal}
 *   from an init      started {ends} [pidfd, ends], stopped,
 *                     ended {status, limits, left_behind, broker, notes, programs}, which the zygote sends
 * for an init that was killed
 *
 * Either may answer failed {code, text, status} instead.
 */
#pragma once

#include <stdint.h>

#include "common/helper.h"
#include "common/message.h"
#include "common/status.h"
#include "common/text.h"
#include "common/workspace_view.h"

/* Where the zygote keeps what an environment's calls share. Every system has this folder, no view is ever
 * given it, and only the zygote's own mount namespace sees it covered. */
#define STAGE "/dev/pts"
#define STAGE_TMP STAGE "/tmp"
#define STAGE_SHM STAGE "/shm"
#define STAGE_HOME STAGE "/home"

/* Postern's own things in each view. No command can enter it. */
#define VIEW_OWN "/.postern/own"
#define VIEW_STAND_INS VIEW_OWN "/stand-ins"

enum {
    SANDBOX_DEFAULT_PROCESSES = 4096,
    SANDBOX_DEFAULT_TMP_MB = 4096,
};

enum sandbox_limit {
    SANDBOX_LIMIT_PROCESSES = 1 << 0,
    SANDBOX_LIMIT_MEMORY = 1 << 1,
    SANDBOX_LIMIT_TMP = 1 << 2,
};

/* The descriptors of a "started" message, after the pidfd. Bit N of "ends" says that the Nth is there. */
enum call_end_index {
    END_STDIN,
    END_STDOUT,
    END_STDERR,
    END_TERMINAL,
    END_CHANNEL,
    END_PROXY,
    END_DNS,
    END_IDENTITY,
    END_COUNT,
};

enum identity_kind {
    IDENTITY_OWN,   /* Started by an ordinary user: commands run as that user. */
    IDENTITY_SPARE, /* Started by root: commands run under an id that owns nothing. */
    IDENTITY_NAMED, /* Started by root, with --user. */
};

enum mount_kind {
    MOUNT_BIND,
    MOUNT_TEXT, /* A read-only file that holds `source`. */
    MOUNT_LINK, /* A symbolic link to `source`, unless something is in the way. */
    MOUNT_PROC,
    MOUNT_TERMINALS,
    MOUNT_OVERLAY, /* The host's `target`, under the layer in `source`. Calls that name one layer share it. */
};

enum mount_flag {
    MOUNT_WRITABLE = 1 << 0,
    MOUNT_OPTIONAL = 1 << 1, /* A convenience: left out if the host lacks or withholds it. */
    MOUNT_DEVICE = 1 << 2,
    MOUNT_USERS = 1 << 3,    /* Root's own files: the spare id stands in for their owner. */
    MOUNT_POSTERNS = 1 << 4, /* Postern made it for the sandbox, whoever that runs as. */
    MOUNT_IN_PRIVATE =
        1 << 5,             /* Its place is in the private home or /tmp, where a sandbox may be in the way. */
    MOUNT_SOCKETS = 1 << 6, /* A socket that the user gave, or a folder that holds none of the host's. */
    MOUNT_IN_BASE = 1 << 7, /* In a call's plan: it is mounted already. */
    /* Landlock denies commands the writes to these two, and the broker makes them. */
    MOUNT_JUDGED = 1 << 8,  /* The host's own files. */
    MOUNT_RELAYED = 1 << 9, /* The sandbox's, which may have those of the host's mounted inside. */
    MOUNT_LOWER = 1 << 10,  /* It lies under an overlay, so it must be id-mapped though it is read-only. */
};

struct mount_entry {
    uint64_t kind, flags;
    char *source, *target; /* Absolute, and through no symbolic link. */
};

struct mount_list {
    struct mount_entry *items;
    size_t count;
};

void mount_list_add(struct mount_list *list, unsigned kind, unsigned flags, const char *source,
                    const char *target);
/* Pins the folders that lie between `top` and `path`. */
void mount_list_pin_between(struct mount_list *masks, const char *top, const char *path);
void mount_list_free(struct mount_list *list);

#define scoped_mounts SCOPED(mount_list_free) struct mount_list

struct environment_plan {
    uint64_t identity; /* An enum identity_kind. */
    uint64_t uid, gid; /* As commands see them. */
    uint64_t tmp_mb;
    char *user;
    char *workspace;          /* Empty in an environment for one of Postern's helpers. */
    char *home;               /* The lasting home's folder; empty for a throwaway one. */
    struct buffer home_files; /* For private_home_fill. */
    char *inner_home;         /* Its path, as commands see it. */
};

struct call_plan {
    struct strings argv, variables;
    struct mount_list mounts; /* Beyond the base, which the zygote adds as it puts them in order. */
    struct mount_list masks;  /* Of enum cover_kind. A hidden path's `source` names its stand-in, if any. */
    char *store, *shared;     /* The broker's folders; empty for a call without one. */
    uint64_t needs_broker;
    uint64_t tmp_holds_root; /* Some call has had one of the host's folders in /tmp to write. */
    char *workspace;         /* Empty without one. */
    char *workdir;
    uint64_t processes, memory_mb;
    uint64_t on_terminal; /* Bit N: descriptor N. */
    uint64_t rows, columns;
    uint64_t merge_output, with_channel, with_proxy;
    uint64_t dns_address; /* 0 for no resolver. The init replaces any other number with an address, in host
                             order. */
    struct buffer walls;  /* Once unpacked: the bytes of all but argv, workdir, masks and needs_broker. */
};

/* Packing returns a descriptor that the caller owns. Free an unpacked plan even after a failure. */
int environment_plan_pack(struct environment_plan *plan, struct error *err);
int environment_plan_unpack(int fd, struct environment_plan *ret, struct error *err);
void environment_plan_free(struct environment_plan *plan);

int call_plan_pack(struct call_plan *plan, struct error *err);
int call_plan_unpack(int fd, struct call_plan *ret, struct error *err);
void call_plan_free(struct call_plan *plan);
