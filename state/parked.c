#include "state/parked.h"

#include <dirent.h>
#include <errno.h>
#include <sys/file.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/store.h"
#include "state/places.h"

cJSON *answer_words(const char *ask, const char *decision, const char *scope)
{
    cJSON *words = cJSON_CreateObject();

    json_set_text(words, "ask", ask);
    json_set_text(words, "decision", decision);
    json_set_text(words, "scope", scope);
    return words;
}

int answer_from_words(const cJSON *words, struct answer *ret, struct error *err)
{
    enum review_verdict verdict;

    if (!review_verdict_parse(json_text(words, "decision"), &verdict) ||
        (verdict != REVIEW_ALLOW && verdict != REVIEW_DENY))
        return error_say(err, EINVAL, "the decision must be allow or deny");
    *ret = verdict == REVIEW_ALLOW ? answer_make(OUTCOME_ALLOWED, DECIDER_USER, "the user allowed it")
                                   : answer_make(OUTCOME_DENIED, DECIDER_USER, "the user denied it");
    ret->seconds = (uint32_t)json_integer(words, "seconds", 0);
    if (json_text(words, "scope") && !ask_scope_parse(json_text(words, "scope"), &ret->scope))
        return error_say(err, EINVAL, "the scope must be once, session or always");
    return 0;
}

static char *parked_folder(const char *session)
{
    return text_format("%s/sessions/%s/parked", place_state(), session);
}

char *parked_path(const char *session, const char *ask)
{
    scoped_text folder = parked_folder(session);

    return text_format("%s/%s.json", folder, ask);
}

/* Returns the folder, locked until it is closed. */
static int lock_folder(const char *session, struct error *err)
{
    scoped_text path = parked_folder(session);

    return access(path, F_OK) < 0 ? error_set(err, errno, "open %s", path)
                                  : store_lock_folder(path, STORE_LOCK_WAIT_MS, err);
}

static int is_parked_file(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && text_ends_with(entry->d_name, ".json");
}

static cJSON *read_file(int folder, const char *name)
{
    scoped_json file = NULL;
    struct error err;

    if (store_read(folder, name, &file, &err) < 0)
        tell_user("ignoring a parked ask: %s", err.text);
    return json_text(json_get(file, "ask"), "ask") ? TAKE(file) : NULL;
}

/* An object of every file that can be read, by its name. Leaving one out only means asking again. */
static cJSON *read_all(int folder)
{
    cJSON *files = cJSON_CreateObject();
    struct dirent **entries = NULL;
    const int count = folder < 0 ? 0 : scandirat(folder, ".", &entries, is_parked_file, versionsort);

    for (int i = 0; i < count; i++) {
        json_set(files, entries[i]->d_name, read_file(folder, entries[i]->d_name));
        free(entries[i]);
    }
    free(entries);
    return files;
}

static void set_answer(cJSON *file, const struct answer *answer)
{
    cJSON *words = answer_words(NULL, answer->outcome == OUTCOME_ALLOWED ? "allow" : "deny",
                                ask_scope_name(answer->scope));

    json_set_integer(words, "seconds", (int64_t)answer->seconds);
    json_set(file, "answer", words);
}

static int remove_file(int folder, const char *name, struct error *err)
{
    return unlinkat(folder, name, 0) < 0 || fsync(folder) < 0 ? error_set(err, errno, "remove %s", name) : 0;
}

cJSON *parked_file(cJSON *binding, cJSON *view, bool reviewed, const struct answer *answer)
{
    cJSON *file = cJSON_CreateObject();

    cJSON_DeleteItemFromObjectCaseSensitive(view, "expires");
    json_set_text(view, "stage", "suspended");
    json_set(file, "binding", binding);
    json_set_flag(file, "reviewed", reviewed);
    json_set(file, "ask", view);
    if (answer)
        set_answer(file, answer);
    return file;
}

/* The same arguments can come to name other files: a link in the workspace is the sandbox's to change. */
static bool showed(const cJSON *view, const cJSON *asked)
{
    const cJSON *field;

    cJSON_ArrayForEach(field, asked)
        if (!cJSON_Compare(field, json_get(view, field->string), true))
            return false;
    return true;
}

int parked_take(const char *session, const cJSON *binding, const cJSON *asked, struct parked_ask *ret,
                struct error *err)
{
    scoped_fd folder = lock_folder(session, err);

    if (folder < 0)
        return folder == -ENOENT ? 0 : folder;

    scoped_json files = read_all(folder);
    const cJSON *file;

    cJSON_ArrayForEach(file, files) {
        const cJSON *view = json_get(file, "ask"), *words = json_get(file, "answer");

        if (!cJSON_Compare(json_get(file, "binding"), binding, true))
            continue;
        if (remove_file(folder, file->string, err) < 0)
            return error_result(err);
        if (!showed(view, asked))
            continue;
        answer_copy_text(ret->id, sizeof ret->id, json_text(view, "ask"));
        ret->reviewed = json_flag(file, "reviewed");
        ret->reviews = json_copy(json_get(view, "reviews"));
        ret->answered = answer_from_words(words, &ret->answer, err) == 0;
        ret->answer.through = "stored";
        return 1;
    }
    return 0;
}

void parked_drop(const char *session, const char *agent)
{
    struct error err;
    scoped_fd folder = lock_folder(session, &err);
    scoped_json files = read_all(folder);
    const cJSON *file;

    cJSON_ArrayForEach(file, files)
        if ((!agent || text_equal(json_text(json_get(file, "binding"), "agent"), agent)) &&
            remove_file(folder, file->string, &err) < 0)
            tell_user("drop a parked ask: %s", err.text);
}

void parked_list(const char *session, cJSON *into)
{
    struct error err;
    scoped_fd folder = lock_folder(session, &err);
    scoped_json files = read_all(folder);
    const cJSON *file;

    cJSON_ArrayForEach(file, files)
        if (!json_get(file, "answer"))
            cJSON_AddItemToArray(into, json_copy(json_get(file, "ask")));
}

int parked_answer(const char *session, const char *ask, const struct answer *answer, struct error *err)
{
    scoped_fd folder = lock_folder(session, err);
    scoped_json files = read_all(folder);
    scoped_text name = text_format("%s.json", ask);
    cJSON *file = json_get(files, name);

    if (!file)
        return error_say(err, ENOENT, "the ask %s is not open: it has been settled, or never existed", ask);
    if (json_get(file, "answer"))
        return error_say(err, EALREADY, "the ask %s has already been answered", ask);
    set_answer(file, answer);
    return store_write(folder, name, file, err);
}
