#include "workspace/store/quarantine.h"

#include <string.h>

#include "common/fd.h"
#include "common/listing.h"
#include "workspace/files/paths.h"
#include "workspace/files/record.h"
#include "workspace/store/replace.h"

#define RECORD ".json"

enum {
    QUARANTINE_VERSION = 2
};

char *quarantine_file(const char *path)
{
    char digest[DIGEST_SIZE];

    digest_hex(path, strlen(path), digest);
    return text_format(BROKER_QUARANTINE "/%.32s", digest);
}

static char *record_file(const char *path)
{
    scoped_text file = quarantine_file(path);

    return text_format("%s" RECORD, file);
}

int quarantine_open_file(int folder, const char *path)
{
    scoped_text file = quarantine_file(path);

    return handle_open(folder, file);
}

static int read_record(int folder, const char *file, struct private_version *ret, struct error *err)
{
    scoped_json record = NULL;

    *ret = (struct private_version){0};
    if (store_read_versions(folder, file, QUARANTINE_VERSION, RECORD_BYTES_MAX, &record, err) < 0)
        return error_result(err);
    *ret = (struct private_version){.path = json_bytes(record, "path"),
                                    .session = text_copy(json_text_or(record, "session", "")),
                                    .call = text_copy(json_text(record, "call")),
                                    .reason = text_copy(json_text(record, "reason")),
                                    .folders = (unsigned)json_integer(record, "folders", 0),
                                    .removed = json_flag(record, "removed")};
    strncpy(ret->base, json_text_or(record, "base", ""), sizeof ret->base - 1);
    if (ret->path && ret->path[0] == '/')
        return 0;
    private_version_free(ret);
    return error_say(err, EBADMSG, "%s is damaged", file);
}

int quarantine_read(int folder, const char *path, struct private_version *ret)
{
    scoped_text file = record_file(path);

    return read_record(folder, file, ret, &(struct error){0});
}

int quarantine_list(int folder, struct private_versions *ret, struct error *err)
{
    scoped_strings names = {0};

    folder_list(folder, BROKER_QUARANTINE, &names);
    for (size_t i = 0; i < names.count; i++) {
        scoped_text file = path_join(BROKER_QUARANTINE, names.items[i]);
        struct private_version version;
        const int result = text_ends_with(file, RECORD) ? read_record(folder, file, &version, err) : -ENOENT;

        if (result == 0)
            *ARRAY_APPEND(ret->items, ret->count) = version;
        else if (result != -ENOENT)
            return error_wrap(err, "read the quarantine");
    }
    return 0;
}

static int replace_at(struct recorder *recorder, const char *file, int source)
{
    scoped_place place = NO_PLACE;
    const int found = place_find(&recorder->store->roots, file, &place);

    if (found < 0)
        return found;
    return source >= 0        ? replace_with_copy(recorder, &place, source, NULL)
           : place.stamp.mode ? remove_recorded(recorder, &place)
                              : 0;
}

int quarantine_save(struct recorder *recorder, const struct private_version *version)
{
    scoped_text file = record_file(version->path);
    scoped_json record = cJSON_CreateObject();

    json_set_integer(record, "version", QUARANTINE_VERSION);
    json_set_bytes(record, "path", version->path);
    json_set_text(record, "session", version->session);
    json_set_text(record, "call", version->call);
    json_set_text(record, "reason", version->reason);
    json_set_text(record, "base", version->base);
    json_set_integer(record, "folders", version->folders);
    json_set_flag(record, "removed", version->removed);

    scoped_text text = json_print(record);
    scoped_fd source = handle_from_text(text, strlen(text), 0644);

    return source < 0 ? source : replace_at(recorder, file, source);
}

int quarantine_fill(struct recorder *recorder, const char *path, int source)
{
    scoped_text file = quarantine_file(path);

    return source < 0 ? source : replace_at(recorder, file, source);
}

/* The record goes last, since it is what leads recovery to the rest. */
int quarantine_drop(struct recorder *recorder, const char *path)
{
    scoped_text file = quarantine_file(path);
    scoped_text record = record_file(path);
    const int result = replace_at(recorder, file, -1);

    return result < 0 ? result : replace_at(recorder, record, -1);
}

void quarantine_base(const struct roots *roots, const char *path, char into[DIGEST_SIZE])
{
    scoped_fd handle = roots_open(roots, path);
    struct stamp stamp;

    into[0] = '\0';
    if (handle >= 0 && stamp_take(handle, "", &stamp) == 0 && stamp_is_real(&stamp) &&
        content_digest(handle, into) < 0)
        stpcpy(into, "unreadable");
}

bool quarantine_is_current(const struct roots *roots, const struct private_version *version)
{
    char now[DIGEST_SIZE];

    quarantine_base(roots, version->path, now);
    return text_equal(now, version->base);
}

void private_version_free(struct private_version *version)
{
    free(version->path);
    free(version->session);
    free(version->call);
    free(version->reason);
    *version = (struct private_version){0};
}

void private_versions_free(struct private_versions *versions)
{
    for (size_t i = 0; i < versions->count; i++)
        private_version_free(&versions->items[i]);
    free(versions->items);
    *versions = (struct private_versions){0};
}
