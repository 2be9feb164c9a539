#include "common/git_push.h"

#include <errno.h>
#include <string.h>

#include "common/buffer.h"
#include "common/hash.h"

#define HEX "0123456789abcdef"

enum {
    LENGTH_DIGITS = 4,
    SHA1_DIGITS = 40,
    REF_MAX = 1024,
};

bool git_id_is_null(const char *id)
{
    return id[strspn(id, "0")] == '\0';
}

static bool is_id(const char *text)
{
    const size_t digits = strspn(text, HEX);

    return !text[digits] && (digits == SHA1_DIGITS || digits == GIT_ID_SIZE - 1);
}

/* No two spellings of a name may reach the same ref, or a rule could be passed with the other one. */
static bool is_ref(const char *name)
{
    for (const unsigned char *at = (const unsigned char *)name; *at; at++)
        if (*at <= ' ' || *at == 0x7f || strchr("~^:?*[\\", *at))
            return false;
    return text_starts_with(name, "refs/") && strlen(name) <= REF_MAX && !strstr(name, "..") &&
           !strstr(name, "//") && !strstr(name, "/.") && !text_ends_with(name, "/") &&
           utf8_valid_length(name, strlen(name)) == strlen(name);
}

static int read_command(struct git_push *push, const char *bytes, size_t length, struct error *err)
{
    const size_t before_nul = strnlen(bytes, length);
    scoped_text line =
        text_copy_part(bytes, before_nul - (before_nul == length && length && bytes[length - 1] == '\n'));
    char *ref = line;
    const char *old = strsep(&ref, " "), *new = strsep(&ref, " ");

    if (text_equal(old, "shallow") && new && !ref && is_id(new))
        return 0;
    if (text_equal(old, "push-cert"))
        return error_say(err, ENOTSUP, "a signed push can't be made from the sandbox; push with --no-signed");
    if (!ref || !is_id(old) || !is_id(new) || !is_ref(ref))
        return error_say(err, EPROTO, "this is not a push as git sends it");
    /* With them, some servers merge a branch or publish a repository. */
    if (memmem(bytes + before_nul, length - before_nul, " push-options", strlen(" push-options")))
        return error_say(err, ENOTSUP, "push options can't be sent from the sandbox; push without -o");
    if (push->count == GIT_PUSH_REFS_MAX)
        return error_say(err, E2BIG, "a push may change at most %d refs; push them in parts",
                         GIT_PUSH_REFS_MAX);

    struct git_update *update = ARRAY_APPEND(push->updates, push->count);

    memcpy(update->old, old, strlen(old));
    memcpy(update->new, new, strlen(new));
    update->ref = text_copy(ref);
    return 0;
}

ssize_t git_push_parse(struct git_push *push, const char *bytes, size_t length, struct error *err)
{
    git_push_free(push);
    for (size_t at = 0, size; at + LENGTH_DIGITS <= length; at += size) {
        scoped_text digits = text_copy_part(bytes + at, LENGTH_DIGITS);

        size = strtoul(digits, NULL, 16);
        if (strspn(digits, HEX) != LENGTH_DIGITS || (size > 0 && size <= LENGTH_DIGITS))
            return error_say(err, EPROTO, "this is not a push as git sends it");
        if (size == 0)
            return (ssize_t)(at + LENGTH_DIGITS);
        if (at + size > GIT_PUSH_BYTES_MAX)
            return error_say(err, E2BIG, "the list of refs in this push is past 1 MiB; push them in parts");
        if (at + size <= length &&
            read_command(push, bytes + at + LENGTH_DIGITS, size - LENGTH_DIGITS, err) < 0)
            return error_result(err);
    }
    return 0;
}

static void list_free(void *list)
{
    strings_free(list);
    free(list);
}

void git_push_add_commit(struct git_push *push, const char *content, size_t length)
{
    scoped_buffer object = {0};
    char id[GIT_ID_SIZE];
    struct hash hash;

    buffer_printf(&object, "commit %zu", length);
    buffer_append(&object, "", 1);

    const size_t header = object.length;

    buffer_append(&object, content, length);
    hash_start(&hash,
               push->count && strlen(push->updates[0].new) == SHA1_DIGITS ? &nettle_sha1 : &nettle_sha256);
    hash_add(&hash, object.data, object.length);
    hash_end_hex(&hash, id);
    if (map_get(&push->parents, id))
        return;

    struct strings *parents = NEW(struct strings);
    char *rest = object.data + header;

    /* Git reads parents only from the lines straight after the tree's. */
    strsep(&rest, "\n");
    for (const char *line; (line = strsep(&rest, "\n")) && text_starts_with(line, "parent ");)
        strings_add(parents, line + strlen("parent "));
    map_put(&push->parents, id, parents);
}

static bool descends(const struct git_push *push, const struct git_update *update)
{
    scoped_strings queue = {0};
    struct map seen = {0};
    size_t at = 0;

    strings_add(&queue, update->new);
    for (; at < queue.count && !text_equal(queue.items[at], update->old); at++) {
        struct strings *parents = map_get(&push->parents, queue.items[at]);

        if (parents && !map_get(&seen, queue.items[at])) {
            map_put(&seen, queue.items[at], parents);
            strings_add_all(&queue, parents);
        }
    }
    map_free(&seen, NULL);
    return at < queue.count;
}

cJSON *git_push_refs(const struct git_push *push)
{
    cJSON *refs = cJSON_CreateArray();

    for (size_t i = 0; i < push->count; i++) {
        const struct git_update *update = &push->updates[i];
        cJSON *ref = cJSON_CreateObject();

        json_set_text(ref, "name", update->ref);
        /* Git itself moves a tag only by force. */
        json_set_text(ref, "change",
                      git_id_is_null(update->new)                                              ? "deleted"
                      : git_id_is_null(update->old)                                            ? "created"
                      : !text_starts_with(update->ref, "refs/tags/") && descends(push, update) ? "updated"
                                                                                               : "forced");
        cJSON_AddItemToArray(refs, ref);
    }
    return refs;
}

void git_push_free(struct git_push *push)
{
    for (size_t i = 0; i < push->count; i++)
        free(push->updates[i].ref);
    free(push->updates);
    map_free(&push->parents, list_free);
    *push = (struct git_push){0};
}
