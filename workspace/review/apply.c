/* `changes apply`, and the same step for a call that had no broker. */
#include <unistd.h>

#include "common/fd.h"
#include "common/workspace_view.h"
#include "workspace/files/paths.h"
#include "workspace/process/channel.h"
#include "workspace/review/parts.h"
#include "workspace/store/summary.h"
#include "workspace/survey/survey.h"
#include "workspace/write/report.h"

enum {
    TRIES_MAX = 3
};

int review_open_staged(struct review *review, const char *top, struct staged *staged, struct writer *writer,
                       struct error *err)
{
    scoped_json rules = NULL;

    writer_init(writer, &review->store, "apply", review->session, review->call);
    if (staged_open(staged, top, err) < 0 || staged_compare(staged, &review->store, review->session, err) < 0)
        return error_result(err);
    if (staged->count == 0 && staged->withdrawn.count == 0)
        return 0;
    return survey_once(review->workspace, review->home, review->state, staged->layers[0].rules, &rules, err) <
                   0
               ? error_result(err)
               : writer_load_rules(writer, rules, err);
}

static size_t count_left_out(const struct review *review, const struct staged *staged, bool names_them)
{
    size_t count = 0;

    for (const struct staged_change *change = staged->changes; change < staged->changes + staged->count;
         change++) {
        if (change->refusal && names_them)
            tell_note("left out %s: %s", path_shown(change->path, review->workspace), change->refusal);
        count += change->refusal != NULL;
    }
    return count;
}

/* The layers are the only other copy, so they go only when the workspace's is on disk. */
static int remove_applied(const struct staged *staged, const char *top, struct error *err)
{
    for (size_t i = 0; i < staged->layer_count && staged->count > 0; i++) {
        scoped_fd root = path_open(staged->layers[i].root, O_RDONLY);

        if (root >= 0 && syncfs(root) < 0)
            return error_set(err, errno, "write %s", staged->layers[i].root);
    }
    return layers_remove(top, err);
}

/* Returns how many changes were applied. With `is_last`, no call is writing to the layers any more. */
static int apply_layers(struct review *review, const char *top, bool is_last, size_t *ret_count,
                        struct error *err)
{
    SCOPED(writer_free) struct writer writer;
    scoped_staged staged = {0};

    if (review_open_staged(review, top, &staged, &writer, err) < 0)
        return error_result(err);

    int result = staged_apply(&staged, &writer, err);

    writer_tidy(&writer);
    if (review_end_journal(review, &writer.recorder, result, err) < 0)
        return error_result(err);

    const size_t left_out = count_left_out(review, &staged, is_last);

    if ((writer.recorder.name && report_journal(&writer, writer.recorder.name) > 0) || left_out > 0)
        review->status = 1;
    if (left_out > 0 && is_last)
        tell_note("applied %zu of %zu changes to %s. The rest stay staged until `postern changes discard %s`",
                  staged.count - left_out, staged.count, review->workspace, review->session);
    *ret_count = left_out > 0 ? SIZE_MAX : staged.count;
    return left_out > 0 || !is_last ? staged_rebase(&staged, &review->store.roots, err)
                                    : remove_applied(&staged, top, err);
}

/* A file that changes during an apply rolls it back, and the next one finds it as a conflict. */
static int apply_with_retries(struct review *review, const char *top, bool is_last, size_t *ret_count,
                              struct error *err)
{
    int result = -ESTALE;

    for (int tries = 0; tries < TRIES_MAX && result == -ESTALE; tries++)
        result = apply_layers(review, top, is_last, ret_count, err);
    return result;
}

int review_apply(struct review *review, struct error *err)
{
    review->is_empty = review->staged.count == 0;
    for (size_t i = 0; i < review->staged.count; i++) {
        size_t count = 0;

        if (apply_with_retries(review, review->staged.items[i], true, &count, err) < 0)
            return error_result(err);
        if (count != SIZE_MAX)
            tell_note("applied %zu change%s to %s", count, count == 1 ? "" : "s", review->workspace);
    }
    return 0;
}

int review_land(struct review *review, struct error *err)
{
    size_t count = 0;

    if (review->staged.count == 1 &&
        apply_with_retries(review, review->staged.items[0], json_flag(review->request, "is_last"), &count,
                           err) < 0)
        return error_wrap(err,
                          "the command's writes are still staged; `postern changes apply %s` tries again",
                          review->session);
    return 0;
}

int review_close(struct review *review, struct error *err)
{
    scoped_staged staged = {0};
    const char *top = review->staged.count ? review->staged.items[0] : "";

    if (staged_open(&staged, top, err) < 0 ||
        staged_compare(&staged, &review->store, review->session, err) < 0)
        return error_result(err);
    if (staged.count == 0)
        return layers_remove(top, err);

    scoped_text message = text_format(
        "the changes are staged. To see them: postern changes diff %s; to take them: postern changes apply %s",
        review->session, review->session);
    cJSON *fields = cJSON_CreateObject();

    json_set_integer(fields, "paths", (int64_t)staged.count);
    tell_event("file.staged", fields, message);
    /* The kernel leaves a folder there that nobody may read, which trips up backups and `find`. */
    for (size_t i = 0; i < staged.layer_count; i++) {
        scoped_text work = path_join(staged.layers[i].folder, LAYER_WORK "/work");

        chmod(work, S_IRWXU);
    }
    return 0;
}
