/* frontend/tools/tools.h: the sandboxed tools, for the agent and for MCP clients.
 *
 * Distrusts: every argument. Bad ones give an error result.
 */
#pragma once

#include "common/buffer.h"
#include "frontend/supervisor/call.h"

struct tools;
struct tool_run;

/* tools_start copies what it needs. */
struct tool_request {
    /* `tool` names the tool; `command` and `arguments_digest` are filled in here. */
    struct call_origin origin;
    const cJSON *arguments;
    const struct strings *environments; /* Those that the caller's step has; the first is the default. */
    const struct file_rights *rights;   /* May be NULL. */
    bool plan;                          /* The workspace is read-only. */
    bool whole_file; /* For read_file: give the file's bytes as they are, up to TOOL_FILE_MAX, in `bytes`. */
    /* May be NULL. While a command prints, it gets the end of the output ten times a second, as UTF-8. */
    void (*on_output)(void *context, const char *tail);
};

enum {
    TOOL_FILE_MAX = 8 * 1024 * 1024
};

/* Borrowed for the length of the handler. */
struct tool_result {
    const char *text; /* For the model: valid UTF-8, with at most 32 KiB of output. */
    bool failed;
    /* For a command: its exit status, and how much of `text` comes before the line that gives it. */
    int status;
    size_t output_length;
    const char *diff; /* What an edit changed, for a person; else NULL. */
    const struct file_rights
        *granted;               /* What request_permissions won, for the caller's later steps; else NULL. */
    const cJSON *image;         /* What read_file has found, as in common/image.h; else NULL. */
    const struct buffer *bytes; /* For whole_file; else NULL. */
};

typedef void tool_done_handler(void *context, const struct tool_result *result);

/* [{"name", "description", "parameters"}...], which the caller owns. */
cJSON *tools_describe(void);
bool tools_has(const char *name);

struct tools *tools_open(void);
/* Cancels what still runs, background processes too. Accepts NULL. */
void tools_close(struct tools *tools);

/* on_done runs exactly once, from the loop, unless the run is cancelled first. The run is gone afterwards. */
struct tool_run *tools_start(struct tools *tools, const struct tool_request *request,
                             tool_done_handler *on_done, void *context);
/* False while the run still waits for an ask, so that nothing of it has happened yet. */
bool tool_run_has_acted(const struct tool_run *run);
/* Ends the run's processes and closes its asks. on_done does not run. */
void tool_run_cancel(struct tool_run *run, enum call_end why);
/* Ends the background processes that one agent started. */
void tools_end_background(struct tools *tools, const char *agent);
