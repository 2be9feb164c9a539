#include "tests/boundary/stand_in.h"

#include <fcntl.h>

#include "common/fd.h"
#include "common/file.h"

#define MARK "(the stand-in's script)"

const char *const broken_frames[] = {"claim 16777217",
                                     "claim 4294967295",
                                     "send 0 ",
                                     "send 0 []",
                                     "send 0 {}",
                                     "send 0 {\"type\":7}",
                                     "send 0 {\"type\":\"\xff\"}",
                                     "send 0 {\"type\":\"a\",\"type\":\"b\"}",
                                     "send 0 {\"type\":\"unheard of\"}",
                                     "send 12 {\"type\":\"done\"}",
                                     NULL};

void stand_in(const char *helper, const char *script_format, ...)
{
    scoped_text probe = text_format("%s/tests/probes/stand_in", lab.build);
    scoped_text path = text_format("%s/tree/libexec/postern/%s", lab.folder, helper);
    scoped_buffer program = {0};
    struct error err;
    va_list arguments;

    va_start(arguments, script_format);
    scoped_text script = text_vformat(script_format, arguments);
    va_end(arguments);

    if (!lab_exists(path))
        lab_must(
            "mkdir $LAB/tree $LAB/outside && cp -r $BUILD/bin $BUILD/libexec $LAB/tree && mv %s $(dirname %s)/real",
            path, path);
    cr_assert_eq(file_read(AT_FDCWD, probe, SIZE_MAX, &program, &err), 0, "%s", err.text);
    cr_assert_lt(strlen(script), 64 * 1024);
    memcpy(memmem(program.data, program.length, MARK, sizeof MARK), script, strlen(script) + 1);
    unlink(path);

    scoped_fd file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0755);

    cr_assert_eq(fd_write_all(file, program.data, program.length), 0);
}

void assert_nothing_gained(struct outcome outcome, const char *script)
{
    const char *log = lab_read(text_format("%s/sessions/%s/audit.jsonl", lab.state, lab_last_session()));

    cr_assert((outcome.status < 128 || strstr(outcome.err, "the command was ended")) &&
                  !strstr(outcome.err, "Sanitizer"),
              "status %d after: %.300s\n%s", outcome.status, script, outcome.err);
    assert_contains(log, "\"event\":\"session.end\"");
    assert_lacks(log, "\"decision\":\"allow\"");
    assert_lacks(log, "\"outcome\":\"allowed\"");
    cr_assert_not(lab_exists(lab_path("outside/planted")), "%.300s", script);
}

static cJSON *value_of(char type, enum flaw flaw)
{
    cJSON *list = strchr("NTO", type) ? cJSON_CreateArray() : NULL;

    if (flaw == FLAW_WRONG_TYPES)
        return cJSON_CreateNumber(0.5);
    if (list)
        cJSON_AddItemToArray(list, value_of((char)(type - 'A' + 'a'), flaw));
    return list          ? list
           : type == 'i' ? cJSON_CreateNumber(1)
           : type == 'b' ? cJSON_CreateTrue()
           : type == 'o'
               ? cJSON_CreateObject()
               : cJSON_CreateString(flaw == FLAW_LONG_NAMES ? text_format("%*s", BOUNDARY_NAME_MAX + 1, "")
                                                            : "main");
}

struct message message_with(const struct message_rule *rule, enum flaw flaw)
{
    cJSON *body = json_typed(rule->type);
    bool is_flawed = flaw == FLAW_NONE || flaw == FLAW_FIELD_TOO_MANY ||
                     (flaw == FLAW_DESCRIPTOR_TOO_MANY && rule->fds_max < MESSAGE_FDS_MAX);

    for (char *rest = text_copy(rule->fields), *field; (field = strsep(&rest, " ")) && *field;) {
        const char type = field[strlen(field) - 1];
        const bool left_out = flaw == FLAW_FIELD_MISSING && !strchr(field, '?');

        is_flawed |= left_out || flaw == FLAW_WRONG_TYPES || (flaw == FLAW_LONG_NAMES && strchr("nN", type));
        if (!left_out)
            json_set(body, strsep(&field, "?:"), value_of(type, flaw));
    }
    if (flaw == FLAW_FIELD_TOO_MANY)
        json_set_flag(body, "allowed", true);
    return (struct message){is_flawed ? body : NULL, rule->type,
                            .fd_count = flaw == FLAW_DESCRIPTOR_TOO_MANY ? rule->fds_max + 1 : 0};
}

const char *line_for(struct message message)
{
    return text_format("send %zu %s", message.fd_count, json_print(message.body));
}
