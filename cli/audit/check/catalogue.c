#include "cli/audit/check/catalogue.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/audit/check/lines.h"
#include "common/fd.h"
#include "common/file.h"
#include "state/audit_chain.h"
#include "state/audit_log.h"
#include "state/places.h"

char *log_file_beside(const struct log_file *log, const char *ending)
{
    return text_format("%.*s%s", (int)(strlen(log->path) - strlen(".jsonl")), log->path, ending);
}

char *log_file_name(const struct log_file *log)
{
    return log->place && !strstr(log->place, log->session)
               ? text_format("%s (%s)", log->session, log->place)
               : text_copy(log->place ? log->place : log->session);
}

void log_file_pin(struct log_file *log, int64_t seq, const char *hash, const char *source)
{
    struct pin *pin = ARRAY_APPEND(log->pins, log->pin_count);

    *pin = (struct pin){.seq = seq, .source = text_copy(source)};
    snprintf(pin->hash, sizeof pin->hash, "%s", hash);
}

struct log_file *catalogue_add(struct catalogue *catalogue, const char *session, char *path)
{
    struct log_file *log = *ARRAY_APPEND(catalogue->logs, catalogue->count) = NEW(struct log_file);
    scoped_json start = path ? log_first_record(path) : NULL;
    struct stat status;

    log->path = path;
    log->size = path && stat(path, &status) == 0 ? status.st_size : 0;
    log->session = text_copy(session ? session : json_text_or(start, "session", path));
    log->previous = json_copy(json_get(start, "previous"));
    log->is_prune = text_equal(json_text(start, "mode"), "prune");

    struct log_file *same = path ? map_get(&catalogue->by_session, log->session) : NULL;

    if (same)
        (same->size >= log->size ? log : same)->is_copy = true;
    if (path && !log->is_copy)
        map_put(&catalogue->by_session, log->session, log);
    return log;
}

void catalogue_add_newest(struct catalogue *catalogue, const char *folder)
{
    scoped_text path = path_join(folder, AUDIT_LAST_FILE);
    scoped_fd file = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    cJSON *newest;

    if (file >= 0 && audit_chain_read_last(file, &newest))
        cJSON_AddItemToArray(catalogue->newest, newest);
}

int catalogue_refresh(struct catalogue *catalogue, struct error *err)
{
    scoped_strings sessions = {0};

    if (sessions_list(&sessions, err) < 0)
        return error_result(err);
    for (size_t i = 0; i < sessions.count; i++)
        if (!map_get(&catalogue->by_session, sessions.items[i]))
            catalogue_add(catalogue, sessions.items[i], place_audit_log(sessions.items[i]));
    return 0;
}

static int oldest_first(const void *first, const void *second)
{
    const struct log_file *a = *(struct log_file *const *)first, *b = *(struct log_file *const *)second;
    const int order = strcmp(a->session, b->session);

    return order ? order : b->is_copy - a->is_copy;
}

int catalogue_open(struct catalogue *catalogue, const char *folder, struct error *err)
{
    catalogue->newest = cJSON_CreateArray();
    if (!folder)
        catalogue_add_newest(catalogue, place_state());
    if ((folder ? catalogue_add_collected(catalogue, folder, err) : catalogue_refresh(catalogue, err)) < 0)
        return error_result(err);
    catalogue_link(catalogue);
    if (catalogue->count > 0)
        qsort(catalogue->logs, catalogue->count, sizeof(void *), oldest_first);
    return 0;
}

/* Returns how many sessions it can mean. */
static size_t find_named(const struct catalogue *catalogue, const char *name, const char **ret)
{
    size_t matches = 0;

    for (size_t i = 0; i < catalogue->count; i++) {
        const struct log_file *log = catalogue->logs[i];

        if (text_equal(log->session, name) || (log->is_task && text_equal(log->place, name))) {
            *ret = log->session;
            return 1;
        }
        if (*name && !log->is_copy && text_starts_with(log->session, name)) {
            *ret = log->session;
            matches++;
        }
    }
    return matches;
}

int catalogue_find(const struct catalogue *catalogue, const char *name, const char **ret, struct error *err)
{
    *ret = NULL;
    if (!name) {
        for (struct log_file **log = catalogue->logs; log < catalogue->logs + catalogue->count; log++)
            if ((*log)->path && (!*ret || text_ends_with(*ret, AUDIT_ADMIN_SUFFIX) ||
                                 !text_ends_with((*log)->session, AUDIT_ADMIN_SUFFIX)))
                *ret = (*log)->session;
        return *ret ? 0 : error_say(err, ENOENT, "there are no sessions yet");
    }

    const size_t matches = find_named(catalogue, name, ret);

    if (matches > 1)
        return error_say(err, EINVAL, "%zu sessions begin with %s; give more of the id", matches, name);
    return matches
               ? 0
               : error_say(err, ENOENT, "there is no session %s; `postern audit verify` lists them", name);
}

void catalogue_free(struct catalogue *catalogue)
{
    for (size_t i = 0; i < catalogue->count; i++) {
        struct log_file *log = catalogue->logs[i];

        while (log->pin_count > 0)
            free(log->pins[--log->pin_count].source);
        free(log->pins);
        free(log->session);
        free(log->path);
        free(log->absence);
        free(log->place);
        free(log->outcome);
        cJSON_Delete(log->previous);
        free(log);
    }
    free(catalogue->logs);
    map_free(&catalogue->by_session, NULL);
    map_free(&catalogue->pruned, NULL);
    cJSON_Delete(catalogue->newest);
}
