/* Package managers copy or link a package that lies on this machine into node_modules, secrets and all. So
 * those packages are searched, though no other is. */
#include <string.h>
#include <unistd.h>

#include "common/listing.h"
#include "workspace/files/content.h"
#include "workspace/files/paths.h"
#include "workspace/store/store.h"
#include "workspace/survey/findings.h"

#define MARKER_PREFIX "copy-"

enum {
    MANIFEST_BYTES_MAX = 16 * 1024 * 1024
};

static bool is_local(const char *source)
{
    return source && (text_starts_with(source, "file:") || text_starts_with(source, "./") ||
                      text_starts_with(source, "../") || text_starts_with(source, "/"));
}

static void add_package(const char *modules, const char *name, struct map *into)
{
    scoped_text path = path_normalise(modules, name);
    const char *below = path_below(path, modules);

    if (below && *below)
        set_add(into, path);
}

/* NULL too if the file lacks `clue`, which saves parsing it. */
static cJSON *read_manifest(const char *folder, const char *name, const char *clue)
{
    scoped_text path = path_normalise(folder, name);
    scoped_buffer text = {0};
    cJSON *manifest = NULL;

    if (content_read_at(AT_FDCWD, path, MANIFEST_BYTES_MAX, &text) < 0 || !strstr(buffer_text(&text), clue))
        return NULL;
    return json_parse_prose(text.data, text.length, &manifest, &(struct error){0}) < 0 ? NULL : manifest;
}

static void add_from_manifest(const char *modules, struct map *into)
{
    static const char *const lists[] = {"dependencies", "devDependencies", "optionalDependencies"};
    scoped_json manifest = read_manifest(modules, "../package.json", "ependencies");
    const cJSON *row;

    for (size_t i = 0; i < ARRAY_COUNT(lists); i++)
        cJSON_ArrayForEach(row, json_get(manifest, lists[i]))
            if (row->string && is_local(cJSON_GetStringValue(row)))
                add_package(modules, row->string, into);
}

/* Yarn lists what every workspace asks for, as "NAME@SOURCE". */
static void add_from_yarn(const char *modules, struct map *into)
{
    scoped_json record = read_manifest(modules, ".yarn-integrity", "@file:");
    const cJSON *row;

    cJSON_ArrayForEach(row, json_get(record, "lockfileEntries")) {
        const char *source = row->string ? strstr(row->string, "@file:") : NULL;
        scoped_text name = source ? text_copy_part(row->string, (size_t)(source - row->string)) : NULL;

        if (name)
            add_package(modules, name, into);
    }
}

/* Beside the package, such a folder holds only links. */
static void add_from_pnpm(const char *modules, struct map *into)
{
    scoped_text folder = path_join(modules, ".pnpm");
    scoped_strings names = {0};

    folder_list(AT_FDCWD, folder, &names);
    for (size_t i = 0; i < names.count; i++) {
        scoped_text name = strstr(names.items[i], "file+") ? path_join(names.items[i], "node_modules") : NULL;

        if (name)
            add_package(folder, name, into);
    }
}

/* A command can rewrite the manifests, so a copy is remembered, even once it has gone: undo may bring it
 * back. One below a locked folder leads to that folder, which is then hidden. */
static void add_remembered(int store, const struct strings *roots, struct map *into)
{
    scoped_strings names = {0};

    folder_list(store, STORE_MADE, &names);
    for (size_t i = 0; i < names.count; i++) {
        scoped_text marker = path_join(STORE_MADE, names.items[i]);
        scoped_text path =
            text_starts_with(names.items[i], MARKER_PREFIX) ? link_target(store, marker) : NULL;
        int found = 0;

        if (!path || !path_holder(path, roots))
            continue;
        while ((found = or_errno(access(path, F_OK))) == -EACCES && path_climb(path))
            continue;
        if (found == 0)
            set_add(into, path);
    }
}

static int remember(int store, const char *path, struct error *err)
{
    char digest[DIGEST_SIZE];

    digest_hex(path, strlen(path), digest);

    scoped_text marker = text_format(STORE_MADE "/" MARKER_PREFIX "%s", digest);

    if (folder_make(store, STORE_MADE, 0755, err) < 0)
        return error_result(err);
    adopt_owner(store, STORE_MADE);
    return symlinkat(path, store, marker) < 0 && errno != EEXIST ? error_set(err, errno, "remember %s", path)
                                                                 : 0;
}

int copies_search(struct scanner *scanner, int store, const struct strings *roots, struct error *err)
{
    scoped_set packages = {0};

    add_remembered(store, roots, &packages);
    MAP_FOREACH(entry, &scanner->modules) {
        add_from_manifest(entry->key, &packages);
        add_from_yarn(entry->key, &packages);
        add_from_pnpm(entry->key, &packages);
    }
    MAP_FOREACH(entry, &packages) {
        const size_t known = scanner->found.count;

        if (scanner_search(scanner, entry->key, err) < 0 ||
            (scanner->found.count > known && remember(store, entry->key, err) < 0))
            return error_result(err);
    }
    return 0;
}
