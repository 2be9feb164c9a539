#include "sandbox/plan.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/fd.h"

#define PLAN_FORMAT "postern plan 1 " POSTERN_VERSION

enum {
    ANSWER_TIMEOUT_MS = 30000
};

void mount_list_add(struct mount_list *list, unsigned kind, unsigned flags, const char *source,
                    const char *target)
{
    *ARRAY_APPEND(list->items, list->count) =
        (struct mount_entry){kind, flags, text_copy(source ? source : ""), text_copy(target)};
}

void mount_list_free(struct mount_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        free(list->items[i].source);
        free(list->items[i].target);
    }
    free(list->items);
    *list = (struct mount_list){0};
}

/* Words that each end in a NUL. One description of a plan both writes and reads it, so the two agree. */
struct words {
    struct buffer bytes;
    size_t taken;
    bool reading, broken;
};

static void words_free(struct words *words)
{
    buffer_free(&words->bytes);
}

static void carry_text(struct words *words, char **text)
{
    if (!words->reading) {
        buffer_append(&words->bytes, *text ? *text : "", *text ? strlen(*text) + 1 : 1);
        return;
    }
    words->broken |= words->taken >= words->bytes.length;
    *text = text_copy(words->broken ? "" : words->bytes.data + words->taken);
    words->taken += strlen(*text) + 1;
}

static void carry_number(struct words *words, uint64_t *number)
{
    scoped_text text = words->reading ? NULL : text_format("%" PRIu64, *number);

    carry_text(words, &text);
    words->broken |= !text_to_number(text, UINT64_MAX, number);
}

static void carry_strings(struct words *words, struct strings *list)
{
    uint64_t count = list->count;

    carry_number(words, &count);
    for (size_t i = 0; i < count && !words->broken; i++) {
        char *text = words->reading ? NULL : list->items[i];

        carry_text(words, &text);
        if (words->reading)
            strings_add_owned(list, text);
    }
}

static void carry_mounts(struct words *words, struct mount_list *list)
{
    uint64_t count = list->count;

    carry_number(words, &count);
    for (size_t i = 0; i < count && !words->broken; i++) {
        struct mount_entry *entry = words->reading ? ARRAY_APPEND(list->items, list->count) : &list->items[i];

        carry_number(words, &entry->kind);
        carry_number(words, &entry->flags);
        carry_text(words, &entry->source);
        carry_text(words, &entry->target);
    }
}

static void carry_environment(struct words *words, void *any)
{
    struct environment_plan *plan = any;
    uint64_t *numbers[] = {&plan->identity, &plan->uid, &plan->gid, &plan->tmp_mb, &plan->with_capture};
    char **texts[] = {&plan->user, &plan->home};

    for (size_t i = 0; i < ARRAY_COUNT(numbers); i++)
        carry_number(words, numbers[i]);
    for (size_t i = 0; i < ARRAY_COUNT(texts); i++)
        carry_text(words, texts[i]);
    carry_mounts(words, &plan->base);
}

static void carry_call(struct words *words, void *any)
{
    struct call_plan *plan = any;
    uint64_t *numbers[] = {&plan->processes,   &plan->memory_mb,    &plan->on_terminal,  &plan->rows,
                           &plan->columns,     &plan->merge_output, &plan->with_channel, &plan->with_proxy,
                           &plan->dns_address, &plan->needs_broker};
    char **texts[] = {&plan->workdir, &plan->git_config, &plan->store, &plan->shared};

    for (size_t i = 0; i < ARRAY_COUNT(numbers); i++)
        carry_number(words, numbers[i]);
    for (size_t i = 0; i < ARRAY_COUNT(texts); i++)
        carry_text(words, texts[i]);
    carry_strings(words, &plan->argv);
    carry_strings(words, &plan->variables);
    carry_mounts(words, &plan->mounts);
    carry_mounts(words, &plan->masks);
}

static int pack(void (*carry)(struct words *, void *), void *plan, struct error *err)
{
    SCOPED(words_free) struct words words = {0};
    scoped_fd fd = memfd_create("plan", MFD_CLOEXEC);

    if (fd < 0)
        return error_set(err, errno, "write the sandbox's plan");
    buffer_append(&words.bytes, PLAN_FORMAT, sizeof PLAN_FORMAT);
    carry(&words, plan);
    if (words.bytes.length > MESSAGE_BYTES_MAX)
        return error_say(err, E2BIG, "the command is past the limit of 16 MiB between processes");

    const int written = fd_write_all(fd, words.bytes.data, words.bytes.length);

    if (written < 0)
        return error_set(err, -written, "write the sandbox's plan");
    return fd_take(&fd);
}

static int unpack(void (*carry)(struct words *, void *), int fd, void *plan, struct error *err)
{
    SCOPED(words_free) struct words words = {.reading = true, .taken = sizeof PLAN_FORMAT};
    const int got = lseek(fd, 0, SEEK_SET) < 0 ? -errno : fd_read_all(fd, MESSAGE_BYTES_MAX, &words.bytes);

    if (got < 0)
        return error_set(err, -got, "read the sandbox's plan");
    if (!text_equal(buffer_text(&words.bytes), PLAN_FORMAT))
        return error_say(err, EPROTO,
                         "postern and postern-sandbox are of different versions; install both anew");
    carry(&words, plan);
    return words.broken ? error_say(err, EBADMSG, "the sandbox's plan is cut short") : 0;
}

int environment_plan_pack(struct environment_plan *plan, struct error *err)
{
    return pack(carry_environment, plan, err);
}

int environment_plan_unpack(int fd, struct environment_plan *ret, struct error *err)
{
    return unpack(carry_environment, fd, ret, err);
}

void environment_plan_free(struct environment_plan *plan)
{
    free(plan->user);
    free(plan->home);
    mount_list_free(&plan->base);
    *plan = (struct environment_plan){0};
}

int call_plan_pack(struct call_plan *plan, struct error *err)
{
    return pack(carry_call, plan, err);
}

int call_plan_unpack(int fd, struct call_plan *ret, struct error *err)
{
    return unpack(carry_call, fd, ret, err);
}

void call_plan_free(struct call_plan *plan)
{
    strings_free(&plan->argv);
    strings_free(&plan->variables);
    mount_list_free(&plan->mounts);
    mount_list_free(&plan->masks);
    free(plan->workdir);
    free(plan->git_config);
    free(plan->store);
    free(plan->shared);
    *plan = (struct call_plan){0};
}

int plan_say(int socket, cJSON *body, const int *fds, size_t fd_count, struct error *err)
{
    scoped_json owned = body;

    return message_send(socket, owned, fds, fd_count, err);
}

void plan_say_failed(int socket, const struct error *why, int status)
{
    cJSON *body = json_typed("failed");
    struct error unheard;

    json_set_integer(body, "code", why->code);
    json_set_text(body, "text", why->text);
    json_set_integer(body, "status", status);
    plan_say(socket, body, NULL, 0, &unheard);
}

int plan_hear(struct message_reader *reader, int socket, const char *type, struct message *ret,
              struct error *err)
{
    if (message_receive(reader, socket, ANSWER_TIMEOUT_MS, ret, err) < 0)
        return error_wrap(err, "postern-sandbox did not answer");
    if (text_equal(ret->type, "failed"))
        return error_say(err, (int)json_integer(ret->body, "code", EIO), "%s",
                         json_text_or(ret->body, "text", "postern-sandbox failed"));
    return text_equal(ret->type, type) ? 0 : error_say(err, EPROTO, "postern-sandbox answered out of turn");
}
