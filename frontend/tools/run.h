/* frontend/tools/run.h: one use of a tool, as the files of this folder see it. */
#pragma once

#include <sys/queue.h>

#include "common/map.h"
#include "frontend/tools/job.h"
#include "frontend/tools/tools.h"

struct timer;

enum {
    BACKGROUNDS_MAX = 64
};

struct background;

struct tools {
    LIST_HEAD(, tool_run) runs;
    size_t run_count;
    struct map backgrounds; /* By handle. */
    int64_t handles;
};

struct tool_run {
    struct tools *tools;
    struct call *call; /* NULL once a job has taken it. */
    cJSON *arguments;
    struct file_rights rights;
    bool plan, whole_file, acted;

    struct job *job;               /* In the foreground. */
    struct background *background; /* The one that it waits for. */
    struct timer *timer;
    void (*then)(struct tool_run *run); /* What follows the wait, for the timer, the ask or the start. */

    struct buffer text, diff, bytes;
    cJSON *image;
    struct file_rights granted;
    bool failed;
    size_t status_length; /* Of the line that ends a command's text. */
    tool_done_handler *on_done;
    void (*on_output)(void *context, const char *tail);
    struct timer *output_timer; /* NULL unless on_output is wanted. */
    uint64_t output_shown;      /* How many bytes the job had printed then. */
    void *context;
    LIST_ENTRY(tool_run) link;
};

/* Hands over run->text and the rest as the result, from the loop. */
void run_finish(struct tool_run *run, bool failed);
PRINTF_LIKE(2, 3) void run_fail(struct tool_run *run, const char *format, ...);
void run_wait(struct tool_run *run, uint64_t ms, void (*then)(struct tool_run *run));
/* Takes the fields of `call.launch`, and starts run->job with the run's rights. `then` runs once it has
 * started; after a failure the run is finished. */
void run_launch(struct tool_run *run, cJSON *launch, void (*then)(struct tool_run *run));
/* Holds `script` to the command rules. `then` runs if it is allowed; else the run is finished. */
void run_check_command(struct tool_run *run, const char *script, void (*then)(struct tool_run *run));
/* Writes `call.start` for a tool without a process. After a failure the run is finished. */
bool run_begin(struct tool_run *run);

/* Each tool has a text that says what a call of it does, which the caller owns, and a start. */
char *shell_summary(const cJSON *arguments);
void run_refuse(struct tool_run *run, const char *what, const cJSON *verdict);
void shell_start(struct tool_run *run);
char *shell_input_summary(const cJSON *arguments);
void shell_input_start(struct tool_run *run);
void background_adopt(struct tool_run *run); /* Gives run->job a handle, and finishes the run soon after. */
bool background_has_room(struct tools *tools);
void background_detach(struct tool_run *run);
void backgrounds_end_all(struct tools *tools);
char *path_summary(const cJSON *arguments);
char *patch_summary(const cJSON *arguments);
char *fetch_summary(const cJSON *arguments);
char *search_summary(const cJSON *arguments);
void file_tool_start(struct tool_run *run);
char *permissions_summary(const cJSON *arguments);
void permissions_start(struct tool_run *run);
