/* request_permissions: asks to widen the sandbox for later calls. */
#include <errno.h>
#include <string.h>

#include "common/shorten.h"
#include "frontend/tools/run.h"

enum {
    WISHES_MAX = 32
};

static void add_list(struct buffer *into, const char *label, const struct strings *list)
{
    scoped_text joined = strings_join(list, ", ");

    if (list->count > 0)
        buffer_printf(into, "%s%s %s", into->length ? "; " : "", label, joined);
}

static char *describe(const cJSON *arguments, const struct file_rights *files)
{
    scoped_strings hosts = {0};
    struct buffer text = {0};

    json_get_strings(arguments, "hosts", &hosts);
    add_list(&text, "hosts", &hosts);
    add_list(&text, "read", &files->read);
    add_list(&text, "write", &files->write);
    return buffer_take(&text);
}

char *permissions_summary(const cJSON *arguments)
{
    scoped_strings read = {0};
    scoped_strings write = {0};

    json_get_strings(arguments, "read", &read);
    json_get_strings(arguments, "write", &write);
    return describe(arguments, &(struct file_rights){read, write});
}

static void on_verdict(void *context, const cJSON *verdict)
{
    struct tool_run *run = context;

    json_get_strings(verdict, "read", &run->granted.read);
    json_get_strings(verdict, "write", &run->granted.write);

    scoped_text wishes = describe(run->arguments, &run->granted);

    if (json_text(verdict, "error")) {
        run_fail(run, "%s", json_text(verdict, "error"));
    } else if (!json_flag(verdict, "allowed")) {
        run_refuse(run, "request", verdict);
    } else if (run_begin(run)) {
        buffer_printf(&run->text, "Granted for later calls: %s\n", wishes);
        run_finish(run, false);
    }
}

static int collect_wishes(const struct tool_run *run, cJSON *wishes, struct error *err)
{
    static const char *const keys[] = {"read", "write", "hosts"};
    size_t total = 0;

    for (size_t i = 0; i < ARRAY_COUNT(keys); i++) {
        scoped_strings list = {0};

        json_get_strings(run->arguments, keys[i], &list);
        if (list.count > WISHES_MAX)
            return error_say(err, E2BIG, "the limit is %d %s in one request", WISHES_MAX,
                             i < 2 ? "paths" : "hosts");
        if (list.count > 0 && text_equal(keys[i], "write") && run->plan)
            return error_say(err, EPERM, "nothing can be written in plan mode");
        for (size_t j = 0; j < list.count; j++)
            if (strlen(list.items[j]) > PATH_BYTES_MAX)
                return error_say(err, E2BIG, "%.80s... is too long", list.items[j]);
        json_set_strings(wishes, keys[i], &list);
        total += list.count;
    }
    return total > 0 ? 0 : error_say(err, EINVAL, "ask for 1 to %d hosts, or for a path", WISHES_MAX);
}

void permissions_start(struct tool_run *run)
{
    const char *given = json_text(run->arguments, "reason");
    scoped_text reason = given ? text_shorten(given, COMMAND_BYTES_MAX) : NULL;
    scoped_json wishes = cJSON_CreateObject();
    struct error err;

    if (collect_wishes(run, wishes, &err) < 0) {
        run_fail(run, "%s", err.text);
        return;
    }
    json_set_text(wishes, "reason", reason);
    run->call->on_verdict = on_verdict;
    run->call->context = run;
    call_ask_permission(run->call, TAKE(wishes));
}
