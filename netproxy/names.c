#include "netproxy/names.h"

#include <string.h>

#include "common/memory.h"
#include "common/random.h"

enum {
    NAMES_MAX = 32 * 1024,
    RANGE_SIZE = 1 << 16,
};

struct stub_name {
    struct address address;
    struct name_key {
        struct owner owner;
        char text[HOST_SIZE];
    } key;
};

bool owner_is_within(struct owner owner, struct owner group)
{
    return owner.environment == group.environment && (group.call == 0 || owner.call == group.call);
}

static size_t key_length(const struct name_key *key)
{
    return offsetof(struct name_key, text) + strlen(key->text);
}

static void drop(struct stub_names *names, struct stub_name *name)
{
    map_delete(&names->by_name, &name->key, key_length(&name->key));
    map_delete(&names->by_address, &name->address, sizeof name->address);
    free(name);
}

static struct address free_address(struct stub_names *names)
{
    /* Programs may remember what a proxy that has since died told them. Don't give that another meaning. */
    if (names->next == 0)
        random_bytes(&names->next, sizeof names->next);
    for (;;) {
        const uint32_t index = names->next++ % RANGE_SIZE;
        const uint8_t last = index & 0xff;
        const struct address address = {{[10] = 0xff, 0xff, 44, 128, index >> 8, last}};

        /* Some programs shun what looks like a network's own address, or its broadcast. */
        if (last > 0 && last < 255 && !map_find(&names->by_address, &address, sizeof address))
            return address;
    }
}

struct address stub_names_assign(struct stub_names *names, struct owner owner, const struct host *name)
{
    struct name_key key = {owner};

    memcpy(key.text, name->text, strlen(name->text));

    struct stub_name *entry = map_find(&names->by_name, &key, key_length(&key));

    if (entry)
        return entry->address;
    if (names->by_address.count == NAMES_MAX)
        drop(names, names->by_address.first->value);
    entry = NEW(struct stub_name);
    *entry = (struct stub_name){free_address(names), key};
    map_store(&names->by_name, &key, key_length(&key), entry);
    map_store(&names->by_address, &entry->address, sizeof entry->address, entry);
    return entry->address;
}

int64_t stub_names_restore(const struct stub_names *names, int64_t environment, struct host *host)
{
    const struct stub_name *entry =
        host->is_address ? map_find(&names->by_address, &host->address, sizeof host->address) : NULL;

    if (!entry || entry->key.owner.environment != environment)
        return 0;
    *host = (struct host){0};
    memcpy(host->text, entry->key.text, sizeof host->text);
    return entry->key.owner.call;
}

void stub_names_forget(struct stub_names *names, struct owner group)
{
    for (struct map_entry *entry = names->by_address.first, *later; entry; entry = later) {
        struct stub_name *name = entry->value;

        later = entry->later;
        if (owner_is_within(name->key.owner, group))
            drop(names, name);
    }
}
