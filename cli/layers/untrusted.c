#include "cli/layers/untrusted.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "common/confine.h"
#include "common/fd.h"
#include "common/helper.h"
#include "common/message.h"
#include "common/status.h"
#include "policy/file/reader.h"
#include "state/sources.h"

enum {
    PIECES_MAX = POLICY_BYTES_MAX / 4 /* No value takes fewer bytes of a file. */
};

static void send_and_free(cJSON *message)
{
    if (message_send(HELPER_CHANNEL_FD, message, NULL, 0, &(struct error){0}) < 0)
        exit(EXIT_NO);
    cJSON_Delete(message);
}

static cJSON *copy_value(const struct document *document, const cJSON *value)
{
    if (!cJSON_IsArray(value) && !cJSON_IsObject(value))
        return json_copy(value);

    cJSON *copy = cJSON_IsArray(value) ? cJSON_CreateArray() : cJSON_CreateObject();
    scoped_walk walk = walk_start(document, value);

    for (const cJSON *child; (child = walk_next(&walk));)
        if (cJSON_IsArray(value))
            cJSON_AddItemToArray(copy, copy_value(document, child));
        else
            json_set(copy, child->string, copy_value(document, child));
    return copy;
}

/* `path` is such as "network.deny". */
static void send_value(const struct document *document, const char *path, const cJSON *value, bool is_item)
{
    scoped_text names = text_copy(path);
    cJSON *piece = json_typed("piece"), *parent = cJSON_AddObjectToObject(piece, "policy");
    char *name = names;

    while (strchr(name, '.'))
        parent = cJSON_AddObjectToObject(parent, strsep(&name, "."));
    if (is_item)
        cJSON_AddItemToArray(cJSON_AddArrayToObject(parent, name), copy_value(document, value));
    else
        json_set(parent, name, copy_value(document, value));
    json_set_integer(piece, "line", document_place(value).line);
    send_and_free(piece);
}

/* The file has no faults, so every key is known. */
static void send_section(const struct document *document, const char *prefix, const struct key *keys,
                         const cJSON *section)
{
    scoped_walk members = walk_start(document, section);

    for (const cJSON *member; (member = walk_next(&members));) {
        const struct key *key = find_key(keys, member->string);
        scoped_text path = text_format("%s%s%s", prefix, *prefix ? "." : "", key->name);

        if (key->traits & KEY_LOOSENS &&
            !(cJSON_IsArray(member) && document_lacks_children(document, member))) {
            cJSON *piece = json_typed("piece");

            json_set_text(piece, "set_aside", path);
            send_and_free(piece);
        } else if (key->traits & KEY_LIST) {
            scoped_walk items = walk_start(document, member);

            for (const cJSON *item; (item = walk_next(&items));)
                send_value(document, path, item, true);
        } else if (key->members) {
            send_section(document, path, key->members, member);
        } else {
            send_value(document, path, member, false);
        }
    }
}

static int parse(const struct layer *layer, const struct buffer *text, struct error *err)
{
    scoped_draft draft = {0};
    struct document document;

    if (confine_to_descriptors(err) < 0)
        return error_result(err);
    draft_init(&draft);
    if (!draft_add_text(&draft, layer, buffer_text(text), text->length))
        return 0;
    if (diagnostics_to_error(&draft.diagnostics, err) < 0 ||
        document_parse(buffer_text(text), text->length, &document, &(struct place){0}, err) < 0)
        return error_result(err);
    send_section(&document, "", policy_keys, &document.root.value);
    document_free(&document);
    return 0;
}

/* Its channel takes the place of the supervisor's. */
static _Noreturn void be_child(const struct layer *layer, const struct buffer *text, int socket)
{
    cJSON *done = json_typed("done");
    struct error err;

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(socket, HELPER_CHANNEL_FD);
    closefrom(HELPER_CHANNEL_FD + 1);
    if (parse(layer, text, &err) < 0)
        json_set_text(done, "fault", err.text);
    send_and_free(done);
    _exit(0);
}

int untrusted_layer_start(const struct layer *layer, const struct buffer *text, struct error *err)
{
    int pair[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return error_set(err, errno, "make a channel");

    scoped_fd ours = pair[0];
    scoped_fd theirs = pair[1];
    const pid_t child = fork();

    if (child == 0)
        be_child(layer, text, theirs);
    return child < 0 ? error_set(err, errno, "start a process") : fd_take(&ours);
}

int untrusted_layer_receive(int socket, cJSON *pieces, struct error *err)
{
    SCOPED(message_reader_free) struct message_reader reader = {0};

    for (size_t count = 0; count < PIECES_MAX; count++) {
        scoped_message message = {0};

        if (message_receive(&reader, socket, -1, &message, err) < 0)
            break;
        if (text_equal(message.type, "done"))
            return json_text(message.body, "fault")
                       ? error_say(err, EINVAL, "%s", json_text(message.body, "fault"))
                       : 0;
        cJSON_AddItemToArray(pieces, TAKE(message.body));
    }
    return error_say(err, EINVAL, "the process that parses " WORKSPACE_POLICY " gave no result");
}
