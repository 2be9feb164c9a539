/* common/broker.h: what postern-sandbox hands to the write broker, and what the broker may ask of it.
 *
 * The broker starts as `postern-workspace broker PENDING AREA...` inside the call's view. PENDING is a
 * notification that the init has received and not answered, in hexadecimal, or "-", or BROKER_RECOVER. The
 * thread that made it is the listener's owner (F_GETOWN_EX). Each
 * AREA is a letter of enum area_kind and a path. The descriptors of the roots follow the fixed ones.
 */
#pragma once

#include <limits.h>

#define BROKER_RECOVER "recover"       /* The call is over, and an earlier broker died under it. */
#define BROKER_QUARANTINE "quarantine" /* The store's folder of private versions. */
#define BROKER_UNDO "undo"             /* The store's folder of journals and kept files. */

/* Linux 6.6 has these for a listener, and older headers don't. */
#define NOTIF_SET_FLAGS SECCOMP_IOW(4, __u64)
#define NOTIF_SYNC_WAKE_UP 1

enum area_kind {
    AREA_ROOT = 'r',    /* A folder of the host's. Every write is judged and recorded. */
    AREA_PRIVATE = 'p', /* The sandbox's own, but Landlock denies writes there. The broker just makes them. */
    AREA_OTHER = 'o',   /* A mount inside one of those, which is left to the kernel. */
    AREA_SOCKETS = 's', /* A mount, also listed as one of the above, on which every socket may be reached. */
};

enum broker_fd {
    BROKER_CHANNEL_FD = 3, /* Framed messages to and from the supervisor. */
    BROKER_SETUP_FD,       /* A file with the supervisor's first message. */
    BROKER_LISTENER_FD,
    BROKER_MOUNTS_FD,   /* A packet socket to postern-sandbox. */
    BROKER_PROC_FD,     /* A /proc that shows the broker and the call's processes. */
    BROKER_ACTIVITY_FD, /* The record of common/activity.h. */
    BROKER_STORE_FD,    /* Closed, like the channel, if the call writes nothing through the broker. */
    BROKER_SHARED_FD,
    BROKER_FIRST_ROOT_FD,
};

/* A file can be linked only within one mount, so each root also comes on a mount that the store is on. Those
 * two are closed where there is none. */
enum root_fd {
    ROOT_HOST_FD, /* The root as the host has it, without the call's mounts. */
    ROOT_LINK_FD,
    ROOT_UNDO_FD,
    ROOT_FD_COUNT,
};

/* The answer is an int: 0 or a negative errno. */
struct mount_request {
    char name[48]; /* A file in BROKER_QUARANTINE to mount; "" to unmount, "/" to remove the file. */
    char path[PATH_MAX];
};
