#include "cli/changes/job.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/audit/write/record.h"
#include "cli/changes/environments.h"
#include "cli/recover.h"
#include "common/fd.h"
#include "common/flags.h"
#include "common/message.h"
#include "common/status.h"
#include "state/places.h"
#include "state/review.h"
#include "workspace/workspace.h"

struct run {
    const cJSON *request;
    struct job_outcome *outcome;
    struct audit_log *log;
    bool has_own_session;
};

/* The record joins the session's log. If that one is being written, or has been removed, it gets a new
 * session. */
static int open_log(struct run *run, const char *session, struct error *err)
{
    scoped_text path = session ? place_audit_log(session) : NULL;

    if (path && access(path, F_OK) == 0 && audit_reopen(session, &run->log, err) == 0)
        return 0;

    scoped_json fields = cJSON_CreateObject();

    json_set_text(fields, "workspace", json_text(run->request, "workspace"));
    json_set_text(fields, "of_session", session);
    run->has_own_session = audit_begin(json_text(run->request, "type"), fields, &run->log, err) == 0;
    return run->has_own_session ? 0 : error_result(err);
}

static void on_event(void *context, const char *event, const cJSON *fields, const char *message)
{
    struct run *run = context;
    const char *session = json_text_or(run->request, "session", json_text(fields, "of_session"));
    scoped_json record = fields ? json_copy(fields) : cJSON_CreateObject();
    struct error err;

    if (message)
        tell_user("%s", message);
    if (!event)
        return;
    json_set_text(record, "of_session", session);
    if ((!run->log && open_log(run, session && !strchr(session, '/') ? session : NULL, &err) < 0) ||
        audit_log_append(run->log, event, record, NULL, &err) < 0)
        run->outcome->status = command_fail(EXIT_NO, &err);
}

static int run_job(struct run *run, struct error *err)
{
    scoped_fd job = workspace_helper_start("review", true, err);
    SCOPED(message_reader_free) struct message_reader reader = {0};

    if (job < 0 || message_send(job, run->request, NULL, 0, err) < 0)
        return error_result(err);
    for (;;) {
        scoped_message news = {0};

        if (message_receive(&reader, job, -1, &news, err) < 0)
            return error_say(err, EIO, "postern-workspace ended before it was done; it is safe to try again");
        if (text_equal(news.type, "done")) {
            run->outcome->status |= json_integer(news.body, "status", EXIT_NO) != 0;
            run->outcome->acted |= !json_flag(news.body, "is_empty");
            return 0;
        }
        on_event(run, workspace_event_name(news.body), json_get(news.body, "fields"),
                 json_text(news.body, "message"));
    }
}

void review_run(const cJSON *request, struct job_outcome *outcome)
{
    struct run run = {request, outcome};
    struct error err;

    audit_recover();
    if (run_job(&run, &err) < 0)
        *outcome = (struct job_outcome){command_fail(EXIT_NO, &err), true};
    if (run.has_own_session)
        (void)audit_end(run.log, outcome->status, &err);
    else
        audit_log_close(run.log, true, false);
}

static void folders_free(void *folders)
{
    strings_free(folders);
    free(folders);
}

void review_run_for_session(const char *type, const char *session, const cJSON *fields,
                            struct job_outcome *outcome)
{
    scoped_strings folders = {0};
    struct map by_workspace = {0};

    environment_folders(session, &folders);
    for (size_t i = 0; i < folders.count; i++) {
        scoped_text workspace = environment_workspace(session, folders.items[i]);

        if (workspace && !map_get(&by_workspace, workspace))
            map_put(&by_workspace, workspace, NEW(struct strings));
        if (workspace)
            strings_add(map_get(&by_workspace, workspace), folders.items[i]);
    }
    MAP_FOREACH(entry, &by_workspace) {
        scoped_json request = review_request(type, entry->key, 0);

        if (by_workspace.count > 1 && !json_flag(fields, "json"))
            tell_user("in %s:", entry->key);
        json_set_all(request, fields);
        json_set_text(request, "session", session);
        json_set_paths(request, "environments", entry->value);
        review_run(request, outcome);
    }
    map_free(&by_workspace, folders_free);
}
