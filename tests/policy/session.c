#include "tests/policy/session.h"

#include "tests/policy/helpers.h"

void enter_with_hosts(void)
{
    lab_enter();
    lab_start_hosts();
}

PRINTF_LIKE(2, 0) static void write_policy(const char *path, const char *format, va_list arguments)
{
    scoped_text text = text_vformat(format, arguments);

    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    lab_write(path, text);
}

void write_system_policy(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    write_policy(lab_path("system.json"), format, arguments);
    va_end(arguments);
    assert_status(
        lab_root_sh("set -e; if [ ! -d /run/etc ]; then mkdir -p /run/etc/postern /run/etc-work;"
                    " cp $LAB/etc/* /run/etc;"
                    " mount -t overlay -o lowerdir=/etc,upperdir=/run/etc,workdir=/run/etc-work lab /etc; fi;"
                    " install -m 644 $LAB/system.json /etc/postern/policy.json"),
        0);
}

void write_user_policy(const char *format, ...)
{
    scoped_text path = text_format("%s/.config/postern/policy.json", lab.home);
    va_list arguments;

    va_start(arguments, format);
    write_policy(path, format, arguments);
    va_end(arguments);
}

const cJSON *wait_for_listed_ask(void)
{
    const char *listed;

    assert_eventually(*(listed = lab_must("postern approvals list --json")));
    cr_assert_eq(count_in(listed, "\n"), 1);
    return keep(cJSON_Parse(listed));
}

struct process *start_session(const char *options)
{
    struct process *session = lab_start(
        "exec postern run %s -- sh -c 'echo up; while read -r line; do sh -c \"$line\" >/dev/null 2>&1 </dev/null &&"
        " echo yes || echo no; done' 2>$LAB/messages",
        options);

    cr_assert(text_equal(process_line(session), "up"), "%s", lab_read(lab_path("messages")));
    return session;
}

bool succeeds(struct process *session, const char *command)
{
    process_send(session, "%s\n", command);
    return text_equal(process_line(session), "yes");
}

bool reaches(struct process *session, const char *host)
{
    scoped_text command = text_format("curl -fs http://%s/hello", host);

    return succeeds(session, command);
}
