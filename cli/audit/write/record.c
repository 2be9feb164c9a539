#include "cli/audit/write/record.h"

#include <fcntl.h>

#include "cli/audit/check/lines.h"
#include "cli/layers/build.h"
#include "common/tree.h"
#include "state/audit_start.h"
#include "state/places.h"

/* `asked` is what the session itself began with, for what the policy leaves open. It is set to what holds. */
static int protect(struct audit_log *log, cJSON *asked, struct error *err)
{
    const struct options no_options = {0};
    scoped_sources sources = {0};
    scoped_draft draft = {0};
    char hash[DIGEST_SIZE];

    draft_init(&draft);
    sources_open(&sources, &no_options, NULL, &draft.diagnostics);
    sources_build(&sources, NULL, &draft, hash);
    if (diagnostics_to_error(&draft.diagnostics, err) < 0)
        return error_result(err);
    json_set_text(asked, "signed_with", draft.policy->audit.signing_key);
    if (draft.policy->audit.syslog)
        json_set_flag(asked, "syslog", true);
    return audit_log_protect(log, json_text(asked, "signed_with"), json_flag(asked, "syslog"), err);
}

static void warn(const struct error *err)
{
    tell_user("warning: this is logged, but not signed or copied: %s", err->text);
}

int audit_reopen(const char *session, struct audit_log **ret, struct error *err)
{
    if (audit_log_open(session, ret, err) < 0)
        return error_result(err);

    scoped_text path = place_audit_log(session);
    scoped_json start = log_first_record(path);

    if (!start)
        start = cJSON_CreateObject();
    if (protect(*ret, start, err) < 0)
        warn(err);
    return 0;
}

static int begin(const char *mode, const cJSON *fields, bool is_change, struct audit_log **ret,
                 struct error *err)
{
    scoped_text id = session_new_id();
    scoped_text session = text_format("%s%s", id, is_change ? AUDIT_ADMIN_SUFFIX : "");
    scoped_text folder = place_session(session);
    scoped_json start = audit_describe_start(mode);
    struct audit_log *log = NULL;

    json_set_all(start, fields);
    if (audit_log_open(session, &log, err) < 0)
        return error_result(err);

    const int protected = protect(log, start, err);

    if (protected < 0 && !is_change)
        warn(err);
    if ((protected == 0 || !is_change) && audit_log_append(log, "session.start", start, NULL, err) == 0) {
        *ret = log;
        return 0;
    }
    audit_log_close(log, false, false);
    (void)tree_remove(AT_FDCWD, folder, &(struct error){0});
    return error_result(err);
}

int audit_begin(const char *mode, const cJSON *fields, struct audit_log **ret, struct error *err)
{
    return begin(mode, fields, false, ret, err);
}

int audit_begin_change(const char *mode, const char *workspace, struct audit_log **ret, struct error *err)
{
    scoped_json fields = cJSON_CreateObject();

    json_set_text(fields, "workspace", workspace);
    return begin(mode, fields, true, ret, err);
}

int audit_end(struct audit_log *log, int status, struct error *err)
{
    scoped_json fields = cJSON_CreateObject();

    json_set_integer(fields, "status", status);

    const int result = audit_log_append(log, "session.end", fields, NULL, err);

    audit_log_close(log, result == 0, false);
    return result;
}

int audit_record_change(const char *change, const cJSON *fields, struct error *err)
{
    scoped_json record = json_copy(fields);
    scoped_text user = audit_user_name();
    struct audit_log *log;

    json_set_text(record, "change", change);
    json_set_text(record, "by", "user");
    json_set_text(record, "user", user);
    if (audit_begin_change("policy", json_text(fields, "workspace"), &log, err) < 0)
        return error_result(err);
    if (audit_log_append(log, "policy.change", record, NULL, err) == 0)
        return audit_end(log, 0, err);
    audit_log_close(log, false, false);
    return error_result(err);
}
