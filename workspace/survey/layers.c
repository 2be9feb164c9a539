/* Readying the layers that a call's overlays write to. */
#include <string.h>

#include "common/fd.h"
#include "workspace/files/paths.h"
#include "workspace/files/record.h"
#include "workspace/staged/layer.h"
#include "workspace/store/quarantine.h"
#include "workspace/survey/findings.h"
#include "workspace/table/content.h"

/* Git can't rename its draft over a stand-in, so a config without its secrets goes into the layer itself. */
static int seed_redacted(struct layer *layer, const struct findings *findings)
{
    int result = 0;

    MAP_FOREACH(entry, &findings->redacted) {
        const struct mask *mask = map_get(&findings->masks, entry->key);
        const char *below = path_below(entry->key, layer->root);
        scoped_fd text = below && *below
                             ? handle_from_text(buffer_text(&mask->text), mask->text.length, mask->stamp.mode)
                             : -1;

        if (text >= 0 && result == 0)
            result = layer_seed(layer, below, text);
    }
    return result;
}

static int seed_private_versions(struct layer *layer, const struct findings *findings)
{
    SCOPED(roots_free) struct roots roots = {0};
    scoped_privates versions = {0};
    int result = 0;

    roots_add(&roots, layer->root, path_open(layer->root, O_PATH), -1, -1);
    quarantine_list(findings->store, &versions, &(struct error){0});
    for (const struct private_version *version = versions.items; version < versions.items + versions.count;
         version++) {
        const char *below = path_below(version->path, layer->root);
        scoped_fd file = quarantine_open_file(findings->store, version->path);

        if (result == 0 && file >= 0 && below && *below && version->reason &&
            quarantine_is_current(&roots, version) &&
            (!map_get(&findings->masks, version->path) ||
             (map_get(&findings->redacted, version->path) && !config_holds_secret(file))))
            result = layer_seed(layer, below, file);
    }
    return result;
}

static int open_or_create(const struct findings *findings, const char *folder, const char *root,
                          bool copies_all, struct error *err)
{
    scoped_layer layer = NO_LAYER;
    int result = layer_open(&layer, folder, err);

    if (result != -ENOENT)
        return result;
    if (layer_create(&layer, folder, root, &findings->masks, copies_all, err) < 0)
        return error_result(err);
    if ((result = seed_redacted(&layer, findings)) < 0 ||
        (result = seed_private_versions(&layer, findings)) < 0)
        return error_set(err, -result, "stage the writes to %s", root);
    return layer_save(&layer, err);
}

/* A linked worktree's git folder is staged with the workspace, or a commit would reach the host at once. */
static char *layer_folder(const struct findings *findings, const cJSON *request, const char *root)
{
    scoped_text staged = json_bytes(request, "staged");
    scoped_text pending = json_bytes(request, "pending");
    char digest[DIGEST_SIZE];

    if (staged && (text_equal(root, findings->workspace) || text_equal(root, findings->outside_git)))
        return path_join(staged, text_equal(root, findings->workspace) ? "" : "git");
    digest_hex(root, strlen(root), digest);
    return pending ? text_format("%s/%.16s", pending, digest) : NULL;
}

int layers_prepare(struct layers *layers, const struct findings *findings, const cJSON *request,
                   struct error *err)
{
    static const char *const keys[] = {"write", "hide", "unhide", "protect", "unprotect", "policies"};
    scoped_json rules = cJSON_CreateObject();

    json_set_bytes(rules, "workspace", findings->workspace);
    for (size_t i = 0; i < ARRAY_COUNT(keys); i++)
        json_set(rules, keys[i], json_copy(json_get(request, keys[i])));
    strings_free(&layers->roots);
    strings_free(&layers->folders);
    for (size_t i = 0; i < findings->roots.count; i++) {
        const char *root = findings->roots.items[i];
        scoped_text folder = layer_folder(findings, request, root);

        if (!folder)
            continue;
        if ((!map_get(&layers->opened, folder) &&
             open_or_create(findings, folder, root, json_flag(request, "copies_all"), err) < 0) ||
            layer_save_rules(folder, root, rules, err) < 0)
            return error_result(err);
        set_add(&layers->opened, folder);
        strings_add(&layers->roots, root);
        strings_add(&layers->folders, folder);
    }
    return 0;
}

bool layers_replace(const struct layers *layers, const char *path)
{
    for (size_t i = 0; i < layers->roots.count; i++) {
        const char *below = path_below(path, layers->roots.items[i]);
        scoped_text upper =
            below ? text_format("%s/" LAYER_UPPER "/%s", layers->folders.items[i], below) : NULL;
        scoped_fd found = upper ? path_open(upper, O_PATH | O_NOFOLLOW) : -1;
        struct stamp stamp;

        if (found >= 0 && stamp_take(found, "", &stamp) == 0 && !S_ISDIR(stamp.mode))
            return true;
    }
    return false;
}
