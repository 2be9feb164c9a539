#include "workspace/review/review.h"

#include <sched.h>
#include <string.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/file.h"
#include "common/listing.h"
#include "common/message.h"
#include "workspace/files/paths.h"
#include "workspace/files/record.h"
#include "workspace/process/channel.h"
#include "workspace/process/confine.h"
#include "workspace/review/parts.h"
#include "workspace/store/folders.h"
#include "workspace/undo/recover.h"

static const struct command {
    const char *name;
    int (*run)(struct review *review, struct error *err);
    bool only_reads; /* It gives the locks back at once, since its output may wait in a pager. */
} COMMANDS[] = {
    {"list", review_list, true}, {"diff", review_diff, true}, {"offer", review_offer, true},
    {"apply", review_apply},     {"land", review_land},       {"close", review_close},
    {"restore", review_restore}, {"discard", review_discard}, {"undo", review_undo},
    {"redo", review_redo},
};

static int write_setting(const char *path, char *text)
{
    scoped_text owned = text;
    scoped_fd fd = or_errno(open(path, O_WRONLY | O_CLOEXEC));

    return fd < 0 ? fd : fd_write_all(fd, owned, strlen(owned));
}

/* In a user namespace, modes don't keep the user out of their own files, such as a folder that a command
 * locked. */
static int gain_access_to_own_files(struct error *err)
{
    const unsigned user = geteuid(), group = getegid();

    if (user == 0 || unshare(CLONE_NEWUSER) < 0)
        return 0;
    if (write_setting("self/setgroups", text_copy("deny")) < 0 ||
        write_setting("self/uid_map", text_format("%u %u 1", user, user)) < 0 ||
        write_setting("self/gid_map", text_format("%u %u 1", group, group)) < 0)
        return error_set(err, errno, "map the user in a new namespace; `postern doctor` says more");
    return 0;
}

static void add_root(struct review *review, const char *path, int undo)
{
    const struct root *known = roots_find(&review->store.roots, path);
    const int host = known && text_equal(known->path, path) ? -1 : path_open(path, O_PATH);

    if (host >= 0)
        roots_add(&review->store.roots, path, host, handle_open(host, ""), handle_open(undo, ""));
}

static void add_roots(struct review *review, int folder)
{
    scoped_text path = path_join(review->state, FILE_ROOTS);
    scoped_fd undo = handle_open(folder, BROKER_UNDO);
    scoped_buffer text = {0};

    add_root(review, review->workspace, undo);
    (void)file_read(AT_FDCWD, path, SIZE_MAX / 2, &text, &(struct error){0});
    for (char *rest = text.data, *line; (line = strsep(&rest, "\n")) && rest;)
        if (*line == '/')
            add_root(review, bytes_decode(line), undo);
    for (size_t i = 0; i < review->legacy_count; i++) {
        scoped_text parent = path_parent(review->legacy[i].path);

        if (!roots_find(&review->store.roots, parent))
            add_root(review, parent, undo);
    }
}

/* What a call could not apply where there is no broker counts as staged too. */
static void find_staged(struct review *review, const char *environment)
{
    scoped_text pending = path_join(environment, FOLDER_PENDING);
    scoped_strings tops = {0};
    scoped_strings names = {0};

    strings_add_owned(&tops, path_join(environment, FOLDER_STAGED));
    folder_list(AT_FDCWD, pending, &names);
    for (size_t i = 0; i < names.count; i++)
        if (!strchr(names.items[i], '.'))
            strings_add_owned(&tops, path_join(pending, names.items[i]));
    for (size_t i = 0; i < tops.count; i++) {
        scoped_strings layers = {0};

        layers_find(tops.items[i], &layers);
        if (layers.count > 0)
            strings_add(&review->staged, tops.items[i]);
    }
}

static int open_review(struct review *review, struct error *err)
{
    scoped_text shared = json_bytes(review->request, "shared");
    scoped_text layers = json_bytes(review->request, "layers");
    scoped_strings readable = {0};
    scoped_strings writable = {0};

    if (!review->workspace || !review->home || !review->state || !shared)
        return error_say(err, EPROTO, "the request to postern-workspace lacks a path");
    json_get_paths(review->request, "paths", &review->paths);
    json_get_paths(review->request, "environments", &writable);
    for (size_t i = 0; i < writable.count; i++) {
        find_staged(review, writable.items[i]);
        if (legacy_find(review, writable.items[i], err) < 0)
            return error_result(err);
    }
    if (layers) {
        strings_add(&review->staged, layers);
        strings_add_owned(&writable, path_parent(layers));
    }

    scoped_text store = path_join(review->state, FOLDER_STORE);
    scoped_text undo = path_join(store, BROKER_UNDO);

    if (folder_make(AT_FDCWD, review->state, 0700, err) < 0 || folder_make(AT_FDCWD, undo, 0755, err) < 0 ||
        folder_make(AT_FDCWD, shared, 0700, err) < 0)
        return error_result(err);

    const int folder = handle_open(AT_FDCWD, store);

    add_roots(review, folder);
    strings_add(&readable, "/");
    strings_add(&writable, review->state);
    strings_add(&writable, shared);
    for (size_t i = 0; i < review->store.roots.count; i++)
        strings_add(&writable, review->store.roots.items[i]->path);
    return confine_files(&readable, &writable, err) < 0
               ? error_result(err)
               : store_open(&review->store, folder, handle_open(AT_FDCWD, shared), err);
}

int review_end_journal(struct review *review, struct recorder *recorder, int result, struct error *err)
{
    const int finished = recorder_finish(recorder);
    const uint64_t bytes = recorder->bytes;
    struct error second;

    journal_close(&recorder->file);
    if (result < 0 && recover_journals(&review->store, &second) < 0)
        tell_note("%s; run this again once that is put right", second.text);
    else if (result < 0)
        return error_wrap(err, "nothing was changed");
    if (result == 0 && finished < 0)
        tell_note("the undo journal could not be finished: %s", strerror(-finished));
    if (result == 0 && recorder->name) {
        UNUSED scoped_fd hold = store_hold_session(review->store.folder, recorder->session);

        store_prune(&review->store, bytes);
        recorder_sync(recorder);
    }
    return result;
}

static int serve(struct review *review, const struct command *command, struct error *err)
{
    if (gain_access_to_own_files(err) < 0 || confine_system_calls(err) < 0 || open_review(review, err) < 0)
        return error_result(err);

    review->store.limit = (uint64_t)json_integer(review->request, "undo_mb", INT32_MAX) << 20;

    const int locked = store_lock_all(&review->store);

    if (locked < 0)
        return error_set(err, -locked, "lock the workspace");
    if (recover_journals(&review->store, err) < 0)
        return error_result(err);
    if (command->only_reads || json_flag(review->request, "dry_run"))
        store_unlock(&review->store);
    return command->run(review, err);
}

int review_main(void)
{
    static struct message_reader reader;
    static struct message message;
    static struct review review;
    const struct command *command = COMMANDS;
    struct error err;

    umask(S_IWGRP | S_IWOTH);
    if (message_receive(&reader, HELPER_CHANNEL_FD, -1, &message, &err) < 0)
        return 1;
    while (!text_equal(command->name, message.type))
        if (++command == COMMANDS + ARRAY_COUNT(COMMANDS))
            return 1;
    review = (struct review){message.body,
                             json_typed("done"),
                             json_bytes(message.body, "workspace"),
                             json_bytes(message.body, "home"),
                             json_bytes(message.body, "state"),
                             json_text(message.body, "session"),
                             json_text(message.body, "call")};

    const int result = serve(&review, command, &err);

    if (fflush(stdout) != 0 || ferror(stdout) || result < 0)
        review.status = 1;
    if (result < 0)
        tell_note("%s", err.text);
    json_set_integer(review.result, "status", review.status);
    json_set_flag(review.result, "is_empty", review.is_empty);
    tell_supervisor(review.result);
    return 0;
}
