#include "workspace/undo/recover.h"

#include <unistd.h>

#include "common/listing.h"
#include "workspace/files/paths.h"
#include "workspace/undo/revert.h"

static int roll_back(struct store *store, const char *name, struct error *err)
{
    SCOPED(history_close) struct history history = {0};
    SCOPED(recorder_free) struct recorder recorder = {0};
    scoped_changes changes = {0};
    SCOPED(reversal_free) struct reversal reversal = {&history, .after_crash = true};

    recorder_init(&recorder, store, "rollback", journal_session(name), NULL);
    json_set_text(recorder.header, "reverses", name);
    history_open(&history, store, NULL);
    if (history_read_since(&history, strtoull(name, NULL, 16), err) < 0)
        return error_result(err);
    history_select(&history, &(struct selection){.journal = name}, &changes);
    reversal_plan(&reversal, &changes);

    const int result = reversal_run(&reversal, &recorder, err);

    recorder_finish(&recorder);
    return result;
}

/* A rollback that was cut short is not rolled back itself: the next one finds that much done. */
static int recover_one(struct store *store, const char *name, bool rolls_back, struct error *err)
{
    SCOPED(recorder_free) struct recorder recorder = {.folder = -1, .file = {.fd = -1}};
    scoped_text marker = path_join(STORE_OPEN, name);
    int result = recorder_resume(&recorder, store, name, err);

    if (result == -ENOENT)
        unlinkat(store->folder, marker, 0);
    if (result < 0)
        return result == -EWOULDBLOCK || result == -ENOENT ? 0 : result;
    if (rolls_back && !text_equal(json_text(recorder.header, "kind"), "rollback") &&
        roll_back(store, name, err) < 0)
        return error_wrap(err, "roll back an interrupted %s",
                          json_text_or(recorder.header, "kind", "change"));
    result = rolls_back ? recorder_commit(&recorder) : 0;
    if (result == 0)
        result = recorder_finish(&recorder);
    return result < 0 ? error_set(err, -result, "finish the journal %s", name) : 0;
}

int recover_journals(struct store *store, struct error *err)
{
    store_use_reserve_if_full(store);
    /* All are sealed first. Those that are still open after that were not committed. */
    for (int rolls_back = 0; rolls_back <= 1; rolls_back++) {
        scoped_strings names = {0};

        folder_list(store->folder, STORE_OPEN, &names);
        for (size_t i = 0; i < names.count; i++)
            if (recover_one(store, names.items[i], rolls_back, err) < 0)
                return error_result(err);
    }
    return 0;
}
