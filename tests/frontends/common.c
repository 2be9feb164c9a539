#include "tests/frontends/common.h"

#include "common/file.h"

void write_user_policy(const char *text)
{
    scoped_text path = text_format("%s/.config/postern/policy.json", lab.home);
    scoped_text json = text_copy(text);

    for (char *quote = json; (quote = strchr(quote, '\''));)
        *quote = '"';
    lab_write(path, json);
}

const char *model_heard_by(const char *task)
{
    const char *newest = NULL;
    const cJSON *request, *message;
    const cJSON *requests = model_log("request");

    cJSON_ArrayForEach(request, requests)
        cJSON_ArrayForEach(message, json_get(request, "messages")) {
            if (!text_equal(json_text(message, "role"), "user"))
                break;
            if (strstr(json_text(message, "text"), task))
                newest = json_text(request, "text");
        }
    cr_assert(newest, "no request began with \"%s\"", task);
    return newest;
}

const char *model_heard_last(void)
{
    return json_text(model_seen(-1), "text");
}

static char *read_proc(pid_t pid, const char *name)
{
    scoped_text path = text_format("/proc/%d/%s", pid, name);
    struct buffer text = {0};
    struct error ignored;

    file_read(AT_FDCWD, path, 65536, &text, &ignored);
    return buffer_take(&text);
}

static pid_t search(pid_t pid, const char *name)
{
    scoped_text own_name = read_proc(pid, "comm");
    scoped_text children_file = text_format("task/%d/children", pid);
    scoped_text children = read_proc(pid, children_file);
    pid_t found = strncmp(own_name, name, strlen(name)) == 0 ? pid : 0;
    char *next = children;

    for (long child; !found && (child = strtol(next, &next, 10)) > 0;)
        found = search((pid_t)child, name);
    return found;
}

pid_t descendant_named(pid_t ancestor, const char *name)
{
    const pid_t found = search(ancestor, name);

    cr_assert_gt(found, 0, "%s does not run", name);
    return found;
}

void terminal_say(const char *text)
{
    scoped_text keys = text_format("-l '%s'", text);

    terminal_keys(keys);
    terminal_keys("Enter");
}

void write_image(const char *path, int side, int bytes)
{
    lab_write(path, "");
    lab_must(
        "printf '\\211PNG\\r\\n\\032\\n\\0\\0\\0\\rIHDR\\0\\0\\%o\\%o\\0\\0\\%o\\%o' >%s; truncate -s %d %s",
        side >> 8, side & 0xff, side >> 8, side & 0xff, path, bytes, path);
}
