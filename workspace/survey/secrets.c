/* A secret is a file that the user has and the repository doesn't, under a name from the table. */
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "common/fd.h"
#include "common/file.h"
#include "common/hash.h"
#include "common/listing.h"
#include "workspace/files/content.h"
#include "workspace/files/paths.h"
#include "workspace/files/place.h"
#include "workspace/store/made.h"
#include "workspace/store/pipes.h"
#include "workspace/store/recorder.h"
#include "workspace/survey/findings.h"
#include "workspace/table/names.h"
#include "workspace/table/redact.h"

enum {
    SECRET_BYTES_READ_MAX = 16 * 1024 * 1024, /* A larger file is hidden unread. */
    KEY_LENGTH_MAX = 64,
    KEYS_MAX = 1000,
    MASKS_MAX = 20000,
};

struct index {
    size_t hash_size;
    struct map files; /* Only those that could be hidden. */
    const struct findings *findings;
    const char *checkout;
};

struct mask *findings_mask(struct findings *findings, const char *path, enum mask_kind kind)
{
    struct mask *mask = map_get(&findings->masks, path);

    if (!mask)
        map_put(&findings->masks, path, mask = NEW(struct mask));
    mask->kind = kind;
    buffer_truncate(&mask->text, 0);
    stamp_take(AT_FDCWD, path, &mask->stamp);
    return mask;
}

/* Patterns are relative to the workspace, or to the other root that the path is in. */
static char *pattern_path(const struct findings *findings, const char *path)
{
    const char *root =
        path_is_within(path, findings->workspace) ? findings->workspace : path_holder(path, &findings->roots);

    return path_join(root && text_equal(root, findings->outside_git) ? ".git" : "",
                     root ? path_below(path, root) : path);
}

static bool is_hidden_by_pattern(const struct findings *findings, const char *path)
{
    const char *below = findings->hide->count ? path_below(path, findings->workspace) : NULL;

    return below && patterns_decide(findings->hide, findings->unhide, below, false);
}

bool secrets_shown_by_choice(struct findings *findings, const char *path)
{
    scoped_text below = findings->unhide->count ? pattern_path(findings, path) : NULL;

    if (!below || !patterns_match(findings->unhide, below) || is_hidden_by_pattern(findings, path))
        return false;
    set_add(&findings->unhidden, path);
    return true;
}

/* ---- What the repository has */

static void add_tracked(void *context, const struct git_tracked *file)
{
    struct index *index = context;
    scoped_text path = index->findings->hide->count ? path_join(index->checkout, file->path) : NULL;

    if (name_secret_kind(path_name(file->path)) || text_equal(path_name(file->path), "config") ||
        (path && is_hidden_by_pattern(index->findings, path)))
        free(map_put(&index->files, file->path, memcpy(NEW(struct git_tracked), file, sizeof *file)));
}

static void read_index(struct index *index, const char *git_folder)
{
    scoped_text common = repository_common_folder(git_folder);
    scoped_text config_file = path_join(common, "config");
    scoped_git_config config = {0};
    scoped_strings names = {0};

    git_config_read(config_file, &config);
    index->hash_size = text_equal(git_config_get(&config, "extensions.objectformat"), "sha256")
                           ? GIT_SHA256_SIZE
                           : GIT_SHA1_SIZE;
    folder_list(AT_FDCWD, git_folder, &names);
    /* Backwards, so that a split index's own entries come after the shared ones. */
    for (size_t i = names.count; i-- > 0;) {
        const bool is_index =
            text_equal(names.items[i], "index") || text_starts_with(names.items[i], "sharedindex.");
        scoped_text path = path_join(git_folder, names.items[i]);
        scoped_fd handle = is_index ? path_open(path, O_PATH) : -1;

        git_index_read(handle, index->hash_size, add_tracked, index);
    }
}

static const struct index *index_above(struct findings *findings, const char *path)
{
    scoped_text checkout = text_copy(path);

    while (path_climb(checkout)) {
        struct index *index = map_get(&findings->indexes, checkout);
        scoped_text git_folder = index ? NULL : repository_git_folder(checkout);

        if (git_folder) {
            map_put(&findings->indexes, checkout, index = NEW(struct index));
            index->findings = findings;
            index->checkout = findings->indexes.last->key;
            read_index(index, git_folder);
        }
        if (index)
            return index;
    }
    return NULL;
}

static bool hashes_to(const struct index *index, const struct git_tracked *file, const char *bytes,
                      size_t length)
{
    uint8_t id[GIT_SHA256_SIZE] = {0};
    char header[32];
    const size_t header_size = (size_t)snprintf(header, sizeof header, "blob %zu", length) + 1;
    struct hash hash;

    hash_start(&hash, index->hash_size == GIT_SHA1_SIZE ? &nettle_sha1 : &nettle_sha256);
    hash_add(&hash, header, header_size);
    hash_add(&hash, bytes, length);
    hash_end(&hash, id);
    return memcmp(id, file->hash, sizeof id) == 0;
}

/* Git may have turned its line ends into CRLF. */
static bool is_as_committed(const struct index *index, const struct git_tracked *file,
                            const struct buffer *text)
{
    scoped_buffer plain = {0};

    if (!file || hashes_to(index, file, buffer_text(text), text->length))
        return file;
    buffer_append(&plain, buffer_text(text), text->length);
    return plain.length && hashes_to(index, file, plain.data, text_drop_returns(plain.data, plain.length));
}

/* A package's copy lies under another path than what was committed. */
static bool is_copy_of_committed(const struct index *index, const char *path, const struct buffer *text)
{
    MAP_FOREACH(entry, &index->files)
        if (text_equal(path_name(entry->key), path_name(path)) && is_as_committed(index, entry->value, text))
            return true;
    return false;
}

static bool is_in_package(const struct findings *findings, const char *path)
{
    return strstr(path + strlen(path_holder(path, &findings->roots)), "/node_modules/");
}

/* ---- What the sandbox is shown */

/* A line inside a quoted value, or one that ends in the padding of base64, is part of a secret. */
static void add_key_names(const struct buffer *text, struct buffer *into)
{
    scoped_text lines = text_copy(buffer_text(text));
    char open_quote = '\0';
    size_t count = 0;

    for (char *rest = lines, *line; (line = strsep(&rest, "\n")) && count < KEYS_MAX;) {
        line += text_starts_with(line, "\xef\xbb\xbf") ? 3 : 0;
        line += strspn(line, " \t");
        line += text_starts_with(line, "export ") ? strlen("export ") : 0;

        const size_t length =
            strspn(line, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.");
        const char *sign = line + length + strspn(line + length, " \t");
        const char *value = *sign == '=' ? sign + 1 + strspn(sign + 1, " \t") : "";

        if (open_quote) {
            open_quote = strchr(line, open_quote) ? '\0' : open_quote;
        } else if (length > 0 && length <= KEY_LENGTH_MAX && !isdigit((unsigned char)*line) &&
                   !strchr("=\r", *value)) {
            buffer_printf(into, "%s# %.*s\n", count++ ? "" : "# It sets:\n", (int)length, line);
            open_quote = strchr("\"'`", *value) && !strchr(value + 1, *value) ? *value : '\0';
        }
    }
}

/* Git takes a file of another size for changed without reading it, so a clean one's stand-in has its size. */
static void hide_file(struct findings *findings, const char *path, const struct buffer *text,
                      const struct buffer *redacted)
{
    const struct index *index = index_above(findings, path);
    const struct git_tracked *tracked =
        index ? map_get(&index->files, path_below(path, index->checkout)) : NULL;
    struct mask *mask = findings_mask(findings, path, MASK_HIDE);
    scoped_text below = pattern_path(findings, path);
    scoped_text shown = text_escape(below);

    if (redacted) {
        buffer_add(&mask->text, redacted->data);
    } else {
        buffer_printf(&mask->text, "# Postern hid this file. To show it: --unhide %s\n", shown);
        if (strcasestr(path_name(path), "env") || strcasestr(path_name(path), "vars"))
            add_key_names(text, &mask->text);
    }
    mask->is_whole = !redacted;
    free(mask->checkout);
    mask->checkout = text_copy(index ? index->checkout : findings->workspace);
    if (!tracked)
        return;
    set_add(&findings->rewritable, path);
    if (!redacted && tracked->size == mask->stamp.size &&
        tracked->modified_seconds == (uint32_t)stamp_modified(&mask->stamp).tv_sec)
        mask->size = tracked->size;
}

static void look_at_file(struct findings *findings, const char *path, enum secret_kind kind, bool by_pattern)
{
    scoped_fd handle = path_open(path, O_PATH);
    scoped_buffer text = {0};
    scoped_buffer redacted = {0};
    const bool is_read = content_read(handle, SECRET_BYTES_READ_MAX, &text) == 0;

    if (handle < 0 || secrets_shown_by_choice(findings, path))
        return;
    set_add(&findings->watched_files, path);
    if (!by_pattern && is_read) {
        if (text.length == 0 ||
            (kind == SECRET_IF_KEY &&
             !memmem(text.data, text.length, "PRIVATE KEY", strlen("PRIVATE KEY"))) ||
            (kind == SECRET_SETTINGS && !redact_package_settings(&text, &redacted)))
            return;

        const struct index *index = index_above(findings, path);

        if (index &&
            (is_as_committed(index, map_get(&index->files, path_below(path, index->checkout)), &text) ||
             (is_in_package(findings, path) && is_copy_of_committed(index, path, &text))))
            return;
    }
    if ((!by_pattern || findings->is_update) && made_by_sandbox(findings->store, path, handle))
        return;
    hide_file(findings, path, &text, redacted.length ? &redacted : NULL);
    if (!by_pattern && is_in_package(findings, path)) /* Installers must be able to clear it away. */
        set_add(&findings->removable, path);
}

static void hide_folder(struct findings *findings, const char *path)
{
    const struct index *index = index_above(findings, path);
    const char *below = index ? path_below(path, index->checkout) : NULL;
    struct mask *mask = findings_mask(findings, path, MASK_HIDE);

    mask->checkout = text_copy(index ? index->checkout : findings->workspace);
    MAP_FOREACH(entry, index ? &index->files : &(struct map){0}) {
        const struct git_tracked *file = entry->value;
        const char *inside = path_below(entry->key, below);

        if (inside && *inside)
            strings_add_owned(&mask->tracked, text_format("%x %x %s", file->size, file->mode, inside));
    }
}

static int look_at_entry(void *findings, UNUSED int dir, const char *path, const struct stamp *stamp)
{
    if (S_ISREG(stamp->mode) && is_hidden_by_pattern(findings, path))
        look_at_file(findings, path, SECRET_WHOLE, true);
    return 0;
}

static bool lies_in_hidden_folder(const struct findings *findings, const char *path)
{
    scoped_text folder = text_copy(path);

    while (findings->masks.count && path_climb(folder)) {
        const struct mask *mask = map_get(&findings->masks, folder);

        if (mask && mask->kind == MASK_HIDE)
            return true;
    }
    return false;
}

/* A bare repository that is tracked is a fixture. */
static void look_at_bare_repository(struct findings *findings, const char *head)
{
    scoped_text folder = path_parent(head);
    scoped_text config = path_join(folder, "config");
    SCOPED(named_paths_free) struct named_paths named = {0};

    if (map_get(&findings->git_folders, folder) || !path_exists(config) ||
        lies_in_hidden_folder(findings, config))
        return;

    const struct index *index = index_above(findings, config);

    if (!index || !map_get(&index->files, path_below(config, index->checkout)))
        settings_read_file(findings, config, &named, 0);
}

static void look_at(struct findings *findings, const char *named)
{
    const enum secret_kind kind = name_secret_kind(path_name(named));
    const bool by_pattern = is_hidden_by_pattern(findings, named);
    scoped_text path =
        (kind || by_pattern) && !lies_in_hidden_folder(findings, named) ? realpath(named, NULL) : NULL;
    const size_t masks = findings->masks.count;
    struct stamp stamp;

    if (!path || !path_holder(path, &findings->roots) || strings_contain(&findings->roots, path) ||
        secrets_shown_by_choice(findings, named) || stamp_take(AT_FDCWD, path, &stamp) < 0)
        return;
    if (S_ISREG(stamp.mode)) {
        look_at_file(findings, path, kind, by_pattern);
    } else if (S_ISDIR(stamp.mode) && by_pattern &&
               patterns_search_in(findings->unhide, path_below(named, findings->workspace))) {
        scoped_fd folder = path_open(path, O_PATH);

        walk_folder(folder, "", path, look_at_entry, findings);
    } else if (S_ISDIR(stamp.mode) && by_pattern &&
               !(findings->is_update && made_by_sandbox(findings->store, path, -1))) {
        hide_folder(findings, path);
    } else if (S_ISFIFO(stamp.mode)) { /* Password managers hand secrets over through one. */
        hide_file(findings, path, &(struct buffer){0}, NULL);
    }
    if (!text_equal(path, named) && (findings->masks.count > masks || map_get(&findings->masks, path)))
        findings_mask(findings, named, MASK_PIN);
}

/* What the user's programs write to a pipe goes to whoever reads it. The broker names the path before it
 * makes one, and marks the pipe before it takes that back. A draft is about to get its mark. */
static void look_at_pipe(struct findings *findings, const char *path)
{
    scoped_fd handle = path_open(path, O_PATH);
    struct stamp stamp;

    if (stamp_take(handle, "", &stamp) < 0 || !S_ISFIFO(stamp.mode) || map_get(&findings->masks, path) ||
        text_starts_with(path_name(path), DRAFT_PREFIX) || made_by_sandbox(findings->store, path, -1) ||
        pipe_is_marked(findings->store, handle) || strings_contain(&findings->roots, path) ||
        lies_in_hidden_folder(findings, path) || secrets_shown_by_choice(findings, path))
        return;
    hide_file(findings, path, &(struct buffer){0}, NULL);
    set_add(&findings->removable, path);
}

int secrets_survey(struct findings *findings, const struct scanner *scanner, struct error *err)
{
    /* A command could unlock such a folder, and nobody knows what is in it. */
    MAP_FOREACH(entry, findings->is_update ? &(struct map){0} : &scanner->locked) {
        if (strings_contain(&findings->roots, entry->key))
            return error_say(err, EACCES, "%s can't be listed, so its secrets can't be found; chmod u+rx it",
                             entry->key);
        findings_mask(findings, entry->key, MASK_HIDE);
    }
    MAP_FOREACH(entry, &scanner->found) {
        if (text_equal(path_name(entry->key), "HEAD"))
            look_at_bare_repository(findings, entry->key);
        if (findings->masks.count <= MASKS_MAX)
            look_at(findings, entry->key);
    }
    MAP_FOREACH(entry, &scanner->pipes)
        if (findings->masks.count <= MASKS_MAX)
            look_at_pipe(findings, entry->key);
    if (findings->masks.count > MASKS_MAX)
        return error_say(err, E2BIG,
                         "more than the limit of %d paths would be hidden; hide their folder instead",
                         MASKS_MAX);
    if (findings->fault.code)
        *err = findings->fault;
    return -findings->fault.code;
}

static void mask_free(void *pointer)
{
    struct mask *mask = pointer;

    buffer_free(&mask->text);
    strings_free(&mask->tracked);
    map_free(&mask->files, free);
    free(mask->checkout);
    free(mask);
}

static void index_free(void *index)
{
    map_free(&((struct index *)index)->files, free);
    free(index);
}

static void git_folder_free(void *named)
{
    named_paths_free(named);
    free(named);
}

void findings_free(struct findings *findings)
{
    struct map *sets[] = {&findings->named,           &findings->no_links,   &findings->unhidden,
                          &findings->redacted,        &findings->rewritable, &findings->watched_files,
                          &findings->watched_folders, &findings->removable};
    struct strings *lists[] = {&findings->roots, &findings->borrowed_objects, &findings->warnings,
                               &findings->hooks};

    for (size_t i = 0; i < ARRAY_COUNT(sets); i++)
        set_free(sets[i]);
    for (size_t i = 0; i < ARRAY_COUNT(lists); i++)
        strings_free(lists[i]);
    named_paths_free(&findings->global);
    map_free(&findings->masks, mask_free);
    map_free(&findings->indexes, index_free);
    map_free(&findings->git_folders, git_folder_free);
    pointer_drop(&findings->outside_git);
}
