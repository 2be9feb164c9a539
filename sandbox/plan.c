#include "sandbox/plan.h"

#include <string.h>

#include "common/carry.h"

void mount_list_add(struct mount_list *list, unsigned kind, unsigned flags, const char *source,
                    const char *target)
{
    *ARRAY_APPEND(list->items, list->count) =
        (struct mount_entry){kind, flags, text_copy(source ? source : ""), text_copy(target)};
}

void mount_list_pin_between(struct mount_list *masks, const char *top, const char *path)
{
    for (const char *slash = path + strlen(top); *slash && (slash = strchr(slash + 1, '/'));) {
        scoped_text folder = text_copy_part(path, (size_t)(slash - path));

        mount_list_add(masks, MASK_PIN, 0, NULL, folder);
    }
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

/* The zygote gets an empty text for one that is absent. */
static void carry_word(struct carrier *carrier, char **text)
{
    carry_text(carrier, text);
    if (carrier->reading && !*text)
        *text = text_copy("");
}

static void carry_mounts(struct carrier *carrier, struct mount_list *list)
{
    CARRY_EACH(carrier, entry, list->items, list->count) {
        CARRY(carrier, entry->kind);
        CARRY(carrier, entry->flags);
        carry_word(carrier, &entry->source);
        carry_word(carrier, &entry->target);
    }
}

static void carry_environment(struct carrier *carrier, void *any)
{
    struct environment_plan *plan = any;
    uint64_t *numbers[] = {&plan->identity, &plan->uid, &plan->gid, &plan->tmp_mb};
    char **texts[] = {&plan->user, &plan->workspace, &plan->home, &plan->inner_home};

    for (size_t i = 0; i < ARRAY_COUNT(numbers); i++)
        CARRY(carrier, *numbers[i]);
    for (size_t i = 0; i < ARRAY_COUNT(texts); i++)
        carry_word(carrier, texts[i]);
    carry_buffer(carrier, &plan->home_files);
}

static void carry_call(struct carrier *carrier, void *any)
{
    struct call_plan *plan = any;
    uint64_t *numbers[] = {&plan->processes,   &plan->memory_mb,     &plan->on_terminal,  &plan->rows,
                           &plan->columns,     &plan->merge_output,  &plan->with_channel, &plan->with_proxy,
                           &plan->dns_address, &plan->tmp_holds_root};
    char **texts[] = {&plan->workspace, &plan->store, &plan->shared};

    CARRY(carrier, plan->needs_broker);
    carry_word(carrier, &plan->workdir);
    carry_strings(carrier, &plan->argv);
    carry_mounts(carrier, &plan->masks);
    if (carrier->reading)
        buffer_append(&plan->walls, carrier->bytes.data + carrier->taken,
                      carrier->bytes.length - carrier->taken);
    for (size_t i = 0; i < ARRAY_COUNT(numbers); i++)
        CARRY(carrier, *numbers[i]);
    for (size_t i = 0; i < ARRAY_COUNT(texts); i++)
        carry_word(carrier, texts[i]);
    carry_strings(carrier, &plan->variables);
    carry_mounts(carrier, &plan->mounts);
}

int environment_plan_pack(struct environment_plan *plan, struct error *err)
{
    return carry_pack(carry_environment, plan, MESSAGE_BYTES_MAX, err);
}

int environment_plan_unpack(int fd, struct environment_plan *ret, struct error *err)
{
    return carry_unpack(carry_environment, fd, ret, MESSAGE_BYTES_MAX, err);
}

void environment_plan_free(struct environment_plan *plan)
{
    free(plan->user);
    free(plan->workspace);
    free(plan->home);
    buffer_free(&plan->home_files);
    free(plan->inner_home);
    *plan = (struct environment_plan){0};
}

int call_plan_pack(struct call_plan *plan, struct error *err)
{
    return carry_pack(carry_call, plan, MESSAGE_BYTES_MAX, err);
}

int call_plan_unpack(int fd, struct call_plan *ret, struct error *err)
{
    return carry_unpack(carry_call, fd, ret, MESSAGE_BYTES_MAX, err);
}

void call_plan_free(struct call_plan *plan)
{
    strings_free(&plan->argv);
    strings_free(&plan->variables);
    mount_list_free(&plan->mounts);
    mount_list_free(&plan->masks);
    free(plan->workspace);
    free(plan->workdir);
    free(plan->store);
    free(plan->shared);
    buffer_free(&plan->walls);
    *plan = (struct call_plan){0};
}
