#include "cli/settings_rows.h"

#include "common/fd.h"
#include "common/message.h"
#include "settings/settings.h"
#include "state/places.h"

cJSON *settings_rows_fetch(const struct options *options)
{
    SCOPED(message_reader_free) struct message_reader reader = {0};
    scoped_message reply = {0};
    scoped_text workspace = NULL;
    struct error err;

    /* Outside any workspace, a path that holds no settings stands in for one. */
    if (workspace_find(options->folder, &workspace, &err) < 0)
        workspace = text_copy("/nonexistent");

    struct settings_job job = {workspace, (char *)place_home(), (char *)place_home()};
    scoped_fd helper = settings_ask(&job, json_typed("report"), &err);

    if (helper < 0 || message_receive(&reader, helper, -1, &reply, &err) < 0)
        tell_user("list your settings: %s", err.text);
    else if (json_text(reply.body, "text"))
        tell_user("list your settings: %s", json_text(reply.body, "text"));
    return json_copy(json_get(reply.body, "rows"));
}

void settings_rows_visit(const cJSON *rows, policy_row_visitor *visit, void *context)
{
    const cJSON *row;

    cJSON_ArrayForEach(row, rows)
        visit(context, &(struct policy_row){json_text_or(row, "key", ""), json_text_or(row, "value", ""),
                                            json_text(row, "origin"), json_text(row, "reason")});
}
