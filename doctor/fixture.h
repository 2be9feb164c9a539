/* doctor/fixture.h: a scratch workspace with things to protect, and sandboxes to try on it. */
#pragma once

#include "supervisor/sandbox/sandbox.h"

struct workspace;

#define FIXTURE_SECRET "DOCTORS_SECRET=1"
#define FIXTURE_SOCKET "host.sock"

struct fixture {
    const char *user;
    char *folder, *workspace;
    char *outside; /* A file beside the workspace. */
    char *port;    /* Listening on the machine's loopback. */
    int tcp_listener, unix_listener;
};

/* It lies in the state folder, so that the private home's file system is tried too. Close it even after a
 * failure. */
int fixture_open(struct fixture *fixture, const char *user, struct error *err);
void fixture_close(struct fixture *fixture);

enum fixture_kind {
    FIXTURE_PLAIN,
    FIXTURE_STAGED,
    FIXTURE_NO_WORKSPACE,
};

struct trial_sandbox {
    struct sandbox *sandbox;
    struct workspace *files; /* NULL without a workspace. */
    bool is_ready;
    struct error failure;
};

int fixture_sandbox(struct fixture *fixture, enum fixture_kind kind, struct trial_sandbox *ret,
                    struct error *err);
void trial_sandbox_close(struct trial_sandbox *box);
/* Runs one of postern-sandbox's trials in a call. If the wall gave way, the error says how. `files` may be
 * NULL. */
int fixture_try(const struct trial_sandbox *box, const char *name, const char *argument,
                const struct sandbox_files *files, struct error *err);
