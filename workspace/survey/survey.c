#include "workspace/survey/survey.h"

#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/fd.h"
#include "common/file.h"
#include "common/listing.h"
#include "common/message.h"
#include "workspace/files/paths.h"
#include "workspace/files/record.h"
#include "workspace/process/channel.h"
#include "workspace/process/confine.h"
#include "workspace/store/folders.h"
#include "workspace/store/journal_file.h"
#include "workspace/store/quarantine.h"
#include "workspace/survey/findings.h"
#include "workspace/survey/stand_in_folder.h"
#include "workspace/survey/watch.h"

enum {
    /* Watching costs more than the rest of a short call, so it begins only if the call lasts this long. */
    WATCH_AFTER_MS = 10,
    REST_FACTOR = 3, /* In a storm of events, the survey takes at most a quarter of a processor. */
    REST_MAX_MS = 100,
    STORM_REST_MS = 5,
    SEARCH_EVERY_MS = 1000, /* Where the kernel refuses watches, the survey searches this often. */
    LAYER_PAUSE_MS = 1000,
};

struct survey {
    char *workspace, *home, *state;
    struct stand_in_folder stand_ins;
    int store, session_lock;
    struct strings roots;          /* Of every call so far, since the earlier ones may still run. */
    cJSON *request, *searched_for; /* The second is the `hide` of a search that went ahead of the request. */
    struct patterns hide, unhide;
    struct scanner scanner;
    struct watcher watcher;
    struct layers layers;
    struct map noted_roots;
    struct map masked; /* By path: what running calls were last given, as a struct sent_mask. */
    char *last_rules;
    uint64_t last_event_at, watch_at, rest_until, search_at, pause_at; /* Steady milliseconds; 0 for never. */
};

struct sent_mask {
    struct file_id id;
    char *stand_in;
    struct buffer text;
};

static void sent_mask_free(void *pointer)
{
    struct sent_mask *sent = pointer;

    free(sent->stand_in);
    buffer_free(&sent->text);
    free(sent);
}

/* Returns 1 if running calls lack this mask. A mount falls off a file that the host replaces. */
static int renew_mask(struct survey *survey, const char *path, const struct mask *mask, bool is_update,
                      struct error *err)
{
    struct sent_mask *sent = map_get(&survey->masked, path);
    const bool is_new = !sent || memcmp(&sent->id, &mask->stamp.id, sizeof sent->id) != 0;

    if (!sent)
        map_put(&survey->masked, path, sent = NEW(struct sent_mask));
    sent->id = mask->stamp.id;
    if (mask->kind != MASK_HIDE ||
        (!is_new && sent->stand_in && text_equal(sent->text.data, mask->text.data) &&
         (is_update || !S_ISDIR(mask->stamp.mode))))
        return is_new;
    free(sent->stand_in);
    buffer_free(&sent->text);
    if (mask->text.data)
        buffer_add(&sent->text, mask->text.data);
    if (!(sent->stand_in = stand_in_write(survey->stand_ins.path, path, mask, err)))
        return error_result(err);
    if (mask->is_whole)
        watcher_add(&survey->watcher, sent->stand_in, WATCH_STAND_IN, path);
    return is_new;
}

static int describe_masks(struct survey *survey, const struct findings *findings, cJSON *into,
                          struct error *err)
{
    static const char *const kinds[] = {
        [MASK_HIDE] = "hide", [MASK_READ_ONLY] = "read_only", [MASK_PIN] = "pin"};
    cJSON *masks = cJSON_AddArrayToObject(into, "covers");

    MAP_FOREACH(entry, &findings->masks) {
        if (layers_replace(&survey->layers, entry->key))
            continue;

        const struct mask *mask = entry->value;
        const int is_new = renew_mask(survey, entry->key, mask, findings->is_update, err);

        if (is_new < 0)
            return is_new;
        if (!is_new && findings->is_update)
            continue;

        cJSON *row = cJSON_CreateObject();

        json_set_bytes(row, "path", entry->key);
        json_set_text(row, "kind", kinds[mask->kind]);
        if (mask->kind == MASK_HIDE)
            json_set_bytes(row, "stand_in",
                           path_name(((struct sent_mask *)map_get(&survey->masked, entry->key))->stand_in));
        cJSON_AddItemToArray(masks, row);
    }
    return 0;
}

static int search(struct survey *survey, struct error *err)
{
    scanner_forget_findings(&survey->scanner);
    survey->watcher.needs_search = false;
    for (size_t i = 0; i < survey->roots.count; i++)
        if (path_holder(survey->roots.items[i], &survey->roots) == survey->roots.items[i] &&
            scanner_search(&survey->scanner, survey->roots.items[i], err) < 0)
            return error_result(err);
    if (copies_search(&survey->scanner, survey->store, &survey->roots, err) < 0)
        return error_result(err);
    survey->search_at = survey->watcher.is_incomplete ? clock_steady_ms() + SEARCH_EVERY_MS : 0;
    return 0;
}

/* What is watched for the first time may have changed just before, so it gets another look. */
static void watch_findings(struct survey *survey, const struct findings *findings)
{
    const size_t known = survey->watcher.watches.count;

    MAP_FOREACH(entry, &findings->watched_files)
        watcher_add(&survey->watcher, entry->key, WATCH_FILE, entry->key);
    MAP_FOREACH(entry, &findings->watched_folders)
        if (!strings_contain(&survey->roots, entry->key))
            watcher_add(&survey->watcher, entry->key, WATCH_GIT_FOLDER, entry->key);
    survey->watcher.needs_look |= survey->watcher.watches.count > known;
}

/* Undo must be able to reach every path that a journal can name. */
static int note_roots(struct survey *survey, const struct strings *roots, struct error *err)
{
    scoped_text path = path_join(survey->state, FILE_ROOTS);

    for (size_t i = 1; i < roots->count; i++) {
        scoped_buffer known = {0};
        scoped_buffer line = {0};

        if (map_get(&survey->noted_roots, roots->items[i]))
            continue;
        buffer_add(&line, "\n");
        bytes_encode(&line, roots->items[i]);
        buffer_add(&line, "\n");

        scoped_fd fd = or_errno(open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
        int result = fd < 0 ? fd : fd_read_all(fd, SIZE_MAX / 2, &known);

        if (result == 0 && !strstr(buffer_text(&known), line.data))
            result = fd_write_all(fd, line.data, line.length);
        if (result < 0)
            return error_set(err, -result, "write %s", path);
        set_add(&survey->noted_roots, roots->items[i]);
    }
    return 0;
}

static int prepare_call(struct survey *survey, const struct findings *findings, cJSON *view,
                        struct error *err)
{
    const struct strings *folders = &survey->layers.folders;
    const size_t known = survey->layers.opened.count;
    scoped_text pending = json_bytes(survey->request, "pending");

    if (note_roots(survey, &findings->roots, err) < 0 ||
        layers_prepare(&survey->layers, findings, survey->request, err) < 0)
        return error_result(err);
    for (size_t i = 0; i < folders->count && pending && survey->layers.opened.count > known; i++) {
        scoped_text upper = path_join(folders->items[i], LAYER_UPPER);

        if (path_is_within(upper, pending))
            watcher_add_layer(&survey->watcher, upper);
    }
    json_set_paths(view, "layered", &survey->layers.roots);
    json_set_paths(view, "layers", folders);
    json_set_bytes(view, "outside_git", findings->outside_git);
    return 0;
}

/* Fills a "view" or an "update". Returns 1 if it has any news. */
static int look(struct survey *survey, cJSON *into, bool is_update, struct error *err)
{
    scoped_text git_ignore = json_bytes(survey->request, "git_ignore");
    scoped_text git_attributes = json_bytes(survey->request, "git_attributes");
    SCOPED(findings_free)
    struct findings findings = {survey->workspace, survey->home, survey->store, &survey->hide,
                                &survey->unhide,   is_update,    git_ignore,    git_attributes};
    scoped_text git_files = path_join(survey->stand_ins.path, STAND_INS_GIT);

    survey->watcher.needs_look = false;
    strings_add_all(&findings.roots, &survey->roots);
    repositories_find_outside(&findings);
    repositories_survey(&findings, &survey->scanner.found);

    if (secrets_survey(&findings, &survey->scanner, err) < 0 ||
        stand_ins_write_git_files(&findings, git_files, err) < 0 ||
        (!is_update && prepare_call(survey, &findings, into, err) < 0) ||
        describe_masks(survey, &findings, into, err) < 0)
        return error_result(err);
    if (survey->scanner.on_folder)
        watch_findings(survey, &findings);
    json_set(into, "rules", findings_to_rules(&findings, survey->request));
    json_set_paths(into, "borrowed", &findings.borrowed_objects);
    json_set_strings(into, "warnings", &findings.warnings);

    scoped_text before = survey->last_rules;

    survey->last_rules = json_print(json_get(into, "rules"));
    return json_get(into, "covers")->child || !text_equal(before, survey->last_rules);
}

/* ---- The supervisor's messages */

static void tell_failure(const struct error *err)
{
    cJSON *body = json_typed("failed");

    json_set_integer(body, "code", err->code);
    json_set_text(body, "text", err->text);
    tell_supervisor(body);
}

/* The broker shows private versions, and finishes what a crash left. */
static bool needs_broker(const struct survey *survey)
{
    scoped_strings open = {0};
    scoped_strings held = {0};

    folder_list(survey->store, STORE_OPEN, &open);
    folder_list(survey->store, BROKER_QUARANTINE, &held);
    for (size_t i = 0; i < open.count; i++)
        if (journal_is_orphaned(survey->store, open.items[i]))
            return true;
    return held.count > 0;
}

static int take_request(struct survey *survey, const cJSON *request, struct error *err)
{
    const bool same_patterns =
        cJSON_Compare(json_get(request, "hide"), json_get(survey->request, "hide"), true);
    SCOPED(patterns_free) struct patterns checked = {0};
    scoped_strings write = {0};

    json_get_paths(request, "write", &write);
    for (size_t i = 0; i < write.count; i++)
        if (!strings_contain(&survey->roots, write.items[i]))
            strings_add(&survey->roots, write.items[i]);
    json_drop(&survey->request);
    if (patterns_load(&survey->hide, request, "hide", err) < 0 ||
        patterns_load(&survey->unhide, request, "unhide", err) < 0 ||
        patterns_load(&checked, request, "protect", err) < 0 ||
        patterns_load(&checked, request, "unprotect", err) < 0)
        return error_result(err);
    survey->request = json_copy(request);
    if (!same_patterns)
        scanner_load(&survey->scanner, survey->state);
    return 0;
}

static void tell_opened(struct survey *survey)
{
    for (size_t i = 0; i < survey->watcher.opened.count; i++) {
        cJSON *body = json_typed("opened");

        json_set_bytes(body, "path", survey->watcher.opened.items[i]);
        tell_supervisor(body);
    }
    strings_free(&survey->watcher.opened);
}

static int tell_update(struct survey *survey, struct error *err)
{
    scoped_json update = json_typed("update");
    const int news = survey->watcher.needs_search && search(survey, err) < 0
                         ? error_result(err)
                         : look(survey, update, true, err);

    if (news > 0)
        tell_supervisor(TAKE(update));
    return news;
}

/* Running calls get their update first, because building the view marks every mask as sent. */
static int serve_survey(struct survey *survey, const cJSON *request, struct error *err)
{
    scoped_json view = json_typed("view");
    scoped_json ahead = TAKE(survey->searched_for);

    if (take_request(survey, request, err) < 0 ||
        ((survey->roots.count > 1 || !cJSON_Compare(ahead, json_get(request, "hide"), true)) &&
         search(survey, err) < 0) ||
        (json_flag(request, "has_calls") && tell_update(survey, err) < 0) ||
        look(survey, view, false, err) < 0) {
        tell_failure(err);
        return 0;
    }
    json_set_integer(view, "stand_ins", survey->stand_ins.number);
    json_set_flag(view, "needs_broker", needs_broker(survey));
    tell_supervisor(TAKE(view));
    scanner_save(&survey->scanner, survey->state);
    if (!survey->scanner.on_folder && !survey->watch_at)
        survey->watch_at = clock_steady_ms() + WATCH_AFTER_MS;
    return 0;
}

/* The call's own request reports any failure. The supervisor will refuse a workspace that holds the home. */
static void search_ahead(struct survey *survey, const cJSON *open)
{
    struct error unheard;

    if (json_get(open, "hide") && !path_is_within(survey->home, survey->workspace) &&
        take_request(survey, open, &unheard) == 0 && search(survey, &unheard) == 0)
        survey->searched_for = json_copy(json_get(open, "hide"));
}

static int serve_open(struct survey *survey, const cJSON *request, struct error *err)
{
    scoped_text session_state = json_bytes(request, "session_state");
    scoped_strings readable = {0};
    scoped_strings writable = {0};

    survey->scanner.workspace = survey->workspace = json_bytes(request, "workspace");
    survey->home = json_bytes(request, "home");
    survey->state = json_bytes(request, "state");
    strings_add(&survey->roots, survey->workspace);

    scoped_text store = path_join(survey->state, FOLDER_STORE);
    scoped_text undo = path_join(store, BROKER_UNDO);
    scoped_text shared = json_bytes(request, "shared");
    scoped_text link = path_join(session_state, LINK_WORKSPACE);
    scoped_text owner = path_join(survey->state, LINK_WORKSPACE);

    if (folder_make(AT_FDCWD, survey->state, 0700, err) < 0 || folder_make(AT_FDCWD, shared, 0700, err) < 0 ||
        folder_make(AT_FDCWD, session_state, 0700, err) < 0 || folder_make(AT_FDCWD, undo, 0755, err) < 0 ||
        stand_in_folder_claim(survey->state, &survey->stand_ins, err) < 0)
        return error_result(err);
    if (symlinkat(survey->workspace, AT_FDCWD, link) < 0 && errno != EEXIST)
        return error_set(err, errno, "make %s", link);
    if (symlinkat(survey->workspace, AT_FDCWD, owner) < 0 && errno != EEXIST)
        return error_set(err, errno, "make %s", owner);
    survey->store = handle_open(AT_FDCWD, store);
    survey->session_lock = store_hold_session(survey->store, json_text_or(request, "session", ""));
    strings_add(&readable, "/");
    strings_add(&writable, survey->state);
    strings_add(&writable, session_state);
    if (confine_files(&readable, &writable, err) < 0)
        return error_result(err);

    scoped_text commit = repository_commit(survey->workspace);
    cJSON *reply = json_typed("commit");

    json_set_text(reply, "commit", commit ? commit : "");
    tell_supervisor(reply);
    search_ahead(survey, request);
    return 0;
}

static int serve_message(struct survey *survey, const struct message *message, struct error *err)
{
    if (text_equal(message->type, "open") == (survey->workspace != NULL))
        return error_say(err, EPROTO, "the survey did not expect the message \"%s\"", message->type);
    if (text_equal(message->type, "open"))
        return serve_open(survey, message->body, err);
    if (text_equal(message->type, "survey"))
        return serve_survey(survey, message->body, err);
    while (survey->watcher.fd >= 0 && watcher_read(&survey->watcher) > 0)
        continue;
    tell_opened(survey);
    tell_supervisor(json_typed("synced"));
    return 0;
}

/* ---- The loop */

static void watch_folder(void *watcher, const char *path)
{
    watcher_add(watcher, path, WATCH_FOLDER, path);
}

static bool is_due(uint64_t *deadline, uint64_t now)
{
    const bool due = *deadline && *deadline <= now;

    if (due)
        *deadline = 0;
    return due;
}

static int follow_host(struct survey *survey, bool has_events, struct error *err)
{
    struct watcher *watcher = &survey->watcher;
    const uint64_t began = clock_steady_ms();
    const size_t events = has_events ? watcher_read(watcher) : 0;

    is_due(&survey->rest_until, began);
    if (is_due(&survey->watch_at, began)) {
        survey->scanner.on_folder = watch_folder;
        watcher->needs_search = true;
    }
    watcher->needs_search |= is_due(&survey->search_at, began);
    tell_opened(survey);
    if (watcher->layer_changed)
        survey->pause_at = began + LAYER_PAUSE_MS;
    watcher->layer_changed = false;
    if (is_due(&survey->pause_at, began))
        tell_supervisor(json_typed("paused"));
    while (survey->request && (watcher->needs_search || watcher->needs_look))
        if (tell_update(survey, err) < 0)
            return error_result(err);

    const uint64_t now = clock_steady_ms();
    const uint64_t rest =
        (now - began) * REST_FACTOR +
        (events > 1 && now - survey->last_event_at <= 2 * STORM_REST_MS ? STORM_REST_MS : 0);

    if (events > 0 && rest > 0)
        survey->rest_until = now + (rest < REST_MAX_MS ? rest : REST_MAX_MS);
    survey->last_event_at = events > 0 ? now : survey->last_event_at;
    return 0;
}

static int time_to_wait(const struct survey *survey)
{
    const uint64_t deadlines[] = {survey->watch_at, survey->rest_until, survey->search_at, survey->pause_at};
    const uint64_t now = clock_steady_ms();
    int wait_ms = -1;

    for (size_t i = 0; i < ARRAY_COUNT(deadlines); i++) {
        const int left = deadlines[i] > now ? (int)(deadlines[i] - now) : 0;

        if (deadlines[i] && (wait_ms < 0 || left < wait_ms))
            wait_ms = left;
    }
    return wait_ms;
}

static int serve(struct survey *survey, struct error *err)
{
    SCOPED(message_reader_free) struct message_reader reader = {0};

    for (;;) {
        struct pollfd waits[] = {{HELPER_CHANNEL_FD, POLLIN},
                                 {survey->rest_until ? -1 : survey->watcher.fd, POLLIN}};
        int result = poll(waits, ARRAY_COUNT(waits), time_to_wait(survey)) < 0 ? -1 : 0;

        while (waits[0].revents && result == 0) {
            scoped_message message = {0};

            if ((result = message_receive(&reader, HELPER_CHANNEL_FD, 0, &message, err)) == 0)
                result = serve_message(survey, &message, err);
        }
        if (waits[0].revents && result != -ETIMEDOUT)
            return result;
        if (follow_host(survey, waits[1].revents, err) < 0)
            return error_result(err);
    }
}

int survey_main(void)
{
    static struct survey survey = {.session_lock = -1,
                                   .stand_ins.lock = -1,
                                   .watcher = {.fd = -1, .scanner = &survey.scanner},
                                   .scanner = {.hide = &survey.hide, .context = &survey.watcher}};
    struct error err;

    umask(S_IWGRP | S_IWOTH);
    if (confine_system_calls(&err) == 0 && serve(&survey, &err) == -ECONNRESET) {
        if (survey.masked.count > 0)
            stand_in_folder_empty(survey.stand_ins.path, &err);
        /* Exiting takes milliseconds to drop the watches, and nobody should wait for that. */
        fd_drop(&survey.session_lock);
        fd_drop(&survey.stand_ins.lock);
        close(HELPER_CHANNEL_FD);
        map_free(&survey.masked, sent_mask_free);
        return 0;
    }
    tell_failure(&err);
    return 1;
}
