#include "cli/settings_rows.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/file.h"
#include "common/message.h"
#include "common/store.h"
#include "settings/settings.h"
#include "state/places.h"

static bool is_current(struct settings_job *job, const cJSON *answer)
{
    struct settings inputs = {0};

    json_get_strings(answer, "files_read", &inputs.files_read);
    json_get_strings(answer, "variables_read", &inputs.variables_read);
    settings_digest(job, &inputs, inputs.digest);
    strings_free(&inputs.files_read);
    strings_free(&inputs.variables_read);
    return text_equal(inputs.digest, json_text(answer, "digest"));
}

/* A child waits for the disk, and the agent's start does not. An answer that is not kept is built again. */
static void keep(const char *path, cJSON *answer)
{
    if (fork() != 0)
        return;
    close_range(0, ~0U, 0);
    _exit(store_write(AT_FDCWD, path, answer, &(struct error){0}) < 0);
}

int settings_query(const struct options *options, const char *type, cJSON **ret, struct error *err)
{
    SCOPED(message_reader_free) struct message_reader reader = {0};
    scoped_message reply = {0};
    scoped_text workspace = NULL;
    scoped_json kept = NULL;

    /* Outside any workspace, a path that holds no settings stands in for one. */
    if (workspace_find(options->folder, &workspace, err) < 0)
        workspace = text_copy("/nonexistent");

    struct settings_job job = {workspace, (char *)place_home(), (char *)place_home(),
                               (char *)options->preset};
    scoped_text subject = text_format("%s\n%s\n%s", type, workspace, job.preset ? job.preset : "");
    scoped_text path = place_workspace_file("settings/answers", subject);

    if (store_read(AT_FDCWD, path, &kept, err) == 0 && kept && is_current(&job, kept)) {
        *ret = TAKE(kept);
        return 0;
    }

    scoped_fd helper = settings_ask(&job, json_typed(type), err);

    if (helper < 0 || message_receive(&reader, helper, -1, &reply, err) < 0)
        return error_wrap(err, SETTINGS_PROGRAM);
    if (!text_equal(reply.type, type))
        return error_say(err, EINVAL, "%s", json_text_or(reply.body, "text", ""));
    *ret = json_copy(reply.body);
    if (*json_text_or(*ret, "digest", ""))
        keep(path, *ret);
    return 0;
}

cJSON *settings_rows_fetch(const struct options *options)
{
    scoped_json report = NULL;
    struct error err;

    if (settings_query(options, "report", &report, &err) < 0)
        tell_user("list your settings: %s", err.text);
    return json_copy(json_get(report, "rows"));
}

static bool gives(const struct strings *given, const char *path)
{
    for (size_t i = 0; path && i < given->count; i++) {
        scoped_text real = path_real(given->items[i]);

        if (path_is_within(path, real))
            return true;
    }
    return false;
}

/* The rows are fetched before the policy can be read, so each says what a lock would do to it. */
static bool is_locked_out(const cJSON *row, const struct policy *policy)
{
    const char *path = json_text(row, "path");

    return json_flag(row, "unless_locked") && policy_locks(policy, "files.read") &&
           !gives(&policy->files.read, path) && !gives(&policy->files.write, path);
}

void settings_rows_visit(const cJSON *rows, const struct policy *policy, policy_row_visitor *visit,
                         void *context)
{
    const cJSON *row;

    cJSON_ArrayForEach(row, rows) {
        struct policy_row shown = {json_text_or(row, "key", ""), json_text_or(row, "value", ""),
                                   json_text(row, "origin"), json_text(row, "reason")};

        if (is_locked_out(row, policy)) {
            shown.key = "settings.left_out";
            shown.reason = SYSTEM_POLICY " locks files.read";
        }
        visit(context, &shown);
    }
}
