/* A private version's record, and a staged layer's base. What is read of them has a path to act on, and a
 * line that is added to any base reads back. */
#include <unistd.h>

#include "common/file.h"
#include "tests/fuzz/fuzz.h"
#include "workspace/files/record.h"
#include "workspace/staged/layer.h"
#include "workspace/store/quarantine.h"

static const char RECORD[] = BROKER_QUARANTINE "/a.json";

static char folder[] = "/tmp/postern-fuzz.XXXXXX";
static int dir;

static void remove_folder(void)
{
    static const char *const names[] = {RECORD, "base", LAYER_ORIGIN, "upper", BROKER_QUARANTINE};

    for (size_t i = 0; i < ARRAY_COUNT(names); i++)
        if (unlinkat(dir, names[i], 0) < 0)
            unlinkat(dir, names[i], AT_REMOVEDIR);
    rmdir(folder);
}

int LLVMFuzzerInitialize(UNUSED int *argc, UNUSED char ***argv)
{
    scoped_json rules = cJSON_CreateObject();

    require(mkdtemp(folder) && (dir = open(folder, O_PATH | O_CLOEXEC)) >= 0 && atexit(remove_folder) == 0);
    require(mkdirat(dir, "upper", 0700) == 0 && mkdirat(dir, BROKER_QUARANTINE, 0700) == 0);
    require(layer_save_rules(folder, "/w", rules, &(struct error){0}) == 0);
    return 0;
}

static void check_quarantine(const struct buffer *text)
{
    scoped_privates versions = {0};

    require(file_publish(dir, RECORD, buffer_text(text), text->length) == 0);
    if (quarantine_list(dir, &versions, &(struct error){0}) == 0)
        require(versions.count == 1 && versions.items->path[0] == '/' && versions.items->session &&
                strlen(versions.items->base) < DIGEST_SIZE);
}

/* A crash can tear a line, but Postern writes no NUL. */
static void check_layer(const char *base, const char *name)
{
    const struct stamp stamp = {.mode = S_IFREG, .size = strlen(base)};
    scoped_layer before = NO_LAYER;
    scoped_layer after = NO_LAYER;
    struct error err;

    require(file_publish(dir, "base", base, strlen(base)) == 0 && layer_open(&before, folder, &err) == 0);
    layer_add_line(&before, 'H', name, &stamp, 7);
    require(layer_save(&before, &err) == 0 && layer_open(&after, folder, &err) == 0);

    const struct base_entry *entry = map_get(&after.base, name);

    require(entry && entry->fingerprint == 7 && stamp_has_same_bytes(&entry->host, &stamp));
    require(after.base.count >= before.base.count);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    scoped_buffer text = {0};
    scoped_buffer name = {0};

    split_input(data, size, &text, &name);
    check_quarantine(&text);
    check_layer(buffer_text(&text), buffer_text(&name));
    return 0;
}
