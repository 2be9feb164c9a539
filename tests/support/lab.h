/* tests/support/lab.h: a closed world for one test: its own network, mount and PID namespaces, and a scratch
 * user.
 *
 *     TestSuite(run, .init = lab_enter, .fini = lab_leave);
 *     Test(run, prints) { lab_expect("hi\n", "postern run -- echo hi"); }
 *
 * Scripts run with sh in the workspace, a fresh git repository, with no terminal. `postern` is on their PATH;
 * $SOURCE is the source tree, $BUILD the build folder (probes are in $BUILD/tests/probes) and $LAB the lab's
 * own folder, which anyone may write. No packet can leave the lab, and everything in it ends with the test.
 * The test's own process stays outside, and reads and writes the lab's files by the same paths.
 * Whatever these calls return is freed by the end of the test's process.
 */
#pragma once

#include <criterion/criterion.h>
#include <stdbool.h>
#include <string.h>
#include <sys/types.h>
#include <unistd.h>

#include "common/buffer.h"
#include "common/clock.h"
#include "common/json.h"

extern struct lab {
    char *folder, *home, *workspace;
    char *state; /* Postern's state folder, under home. */
    char *source, *build;
    uid_t uid;
} lab;

void lab_enter(void);         /* Scripts run as an ordinary user. */
void lab_enter_as_root(void); /* Scripts run as root. */
void lab_leave(void);
void lab_setenv(const char *name, const char *value); /* For later scripts. */

/* Starts tests/support/hosts.py, which says what it serves. In short: NAME.test is a web server at a public
 * address, NAME.private.test is one on the machine's loopback, and both serve the files in $LAB/www. */
void lab_start_hosts(void);
/* Moves the calling thread into the lab's network, for tests that open sockets themselves. */
void lab_join_network(void);

struct outcome {
    int status; /* 128 + N for signal N. */
    const char *out, *err;
};

/* Run a script to its end. One that takes more than two minutes fails the test. Write %% for %. */
PRINTF_LIKE(1, 2) struct outcome lab_sh(const char *format, ...);
PRINTF_LIKE(1, 2) struct outcome lab_root_sh(const char *format, ...);
/* The same, but asserts status 0; the first returns stdout, the second asserts what it is. */
PRINTF_LIKE(1, 2) const char *lab_must(const char *format, ...);
PRINTF_LIKE(2, 3) void lab_expect(const char *out, const char *format, ...);
void need_program(const char *name); /* Skips the test unless the lab's PATH has it. */

/* A script in the background, with pipes for 0 to 2. Begin it with `exec` to signal the program itself. */
struct process {
    pid_t pid;
    int fds[3];
    struct buffer out, err;
    size_t out_taken;
};

PRINTF_LIKE(1, 2) struct process *lab_start(const char *format, ...);
PRINTF_LIKE(1, 2)
struct process *lab_root_start(const char *format, ...); /* `ip netns exec far` is public. */
PRINTF_LIKE(2, 3) void process_send(struct process *process, const char *format, ...);
const char *process_line(struct process *process);      /* The next line of stdout; NULL at its end. */
struct outcome process_finish(struct process *process); /* Closes stdin, and waits. */

/* Paths are absolute, or relative to the workspace. Written files and their folders are the user's, and a
 * text that begins with #! is made executable. */
void lab_write(const char *path, const char *text);
const char *lab_read(const char *path); /* NULL if it can't be read. */
bool lab_exists(const char *path);
const char *lab_path(const char *name); /* A path in the lab's own folder. */

/* An array of the newest session's audit records with this event; all of them for NULL. */
cJSON *lab_audit(const char *event);
/* Asserts that the newest session has exactly one record with this event, and returns it. */
cJSON *lab_audit_one(const char *event);
const char *lab_last_session(void);

/* tmux, with a server of the lab's own, as a real terminal of 100 x 30. */
PRINTF_LIKE(1, 2)
void terminal_start(const char *format, ...); /* Types the line into a new interactive bash. */
void terminal_keys(const char *keys);         /* Words for `tmux send-keys`, as sh reads them. */
void terminal_resize(int columns, int rows);
const char *terminal_screen(void);
void terminal_wait_for(const char *text);

size_t count_in(const char *text, const char *part); /* `text` may be NULL. */

#define assert_contains(text, part) \
    do { \
        const char *whole_ = (text), *part_ = (part); \
        cr_assert(whole_ &&strstr(whole_, part_), "no \"%s\" in: %s", part_, whole_ ? whole_ : "(nothing)"); \
    } while (0)

#define assert_lacks(text, part) \
    do { \
        const char *whole_ = (text), *part_ = (part); \
        cr_assert(!whole_ || !strstr(whole_, part_), "\"%s\" is in: %s", part_, whole_); \
    } while (0)

#define assert_status(result, expected) \
    do { \
        const struct outcome outcome_ = (result); \
        cr_assert_eq(outcome_.status, expected, "status %d, not %d\nstdout: %s\nstderr: %s", \
                     outcome_.status, expected, outcome_.out, outcome_.err); \
    } while (0)

/* Waits for a condition. The bound is there to end a hang, not to measure speed. */
#define assert_eventually(condition) \
    for (uint64_t until_ = clock_steady_ms() + 30000; !(condition); usleep(20000)) \
    cr_assert_lt(clock_steady_ms(), until_, "never came true: %s", #condition)
