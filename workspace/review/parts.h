/* workspace/review/parts.h: what the files of this folder share. Each command returns 0 or a failure. */
#pragma once

#include "workspace/review/diff.h"
#include "workspace/staged/staged.h"
#include "workspace/store/quarantine.h"

/* A file or folder that version 1 took out of the workspace. */
struct legacy_item {
    char *folder, *path;
};

struct review {
    const cJSON *request;
    cJSON *result;
    char *workspace, *home, *state;
    const char *session, *call;
    struct strings paths;
    struct strings staged;      /* The top folder of each set of layers. */
    struct legacy_item *legacy; /* The newest first. */
    size_t legacy_count;
    struct store store;
    int status;
    bool is_empty;
};

int review_list(struct review *review, struct error *err);
int review_diff(struct review *review, struct error *err);
int review_offer(struct review *review, struct error *err);
int review_apply(struct review *review, struct error *err);
int review_land(struct review *review, struct error *err);
int review_close(struct review *review, struct error *err);
int review_restore(struct review *review, struct error *err);
int review_discard(struct review *review, struct error *err);
int review_undo(struct review *review, struct error *err);
int review_redo(struct review *review, struct error *err);

/* Ends a journal, and rolls its changes back unless it was committed. Returns `result`. */
int review_end_journal(struct review *review, struct recorder *recorder, int result, struct error *err);
/* Opens and compares a set of layers, and readies a writer with their rules. */
int review_open_staged(struct review *review, const char *top, struct staged *staged, struct writer *writer,
                       struct error *err);

/* The session's private versions that the request names. */
int review_select_quarantined(const struct review *review, struct private_versions *ret, struct error *err);
bool review_wants_path(const struct review *review, const char *path);
/* A copy of a private version that can no longer change, or the file itself if it is a link or very large. */
int review_snapshot(const struct review *review, const struct private_version *version,
                    struct buffer *digests);

int legacy_find(struct review *review, const char *environment, struct error *err);
int legacy_open(const struct legacy_item *item); /* A handle. */
int legacy_put_back(const struct legacy_item *item, struct recorder *recorder);
