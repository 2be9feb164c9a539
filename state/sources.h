/* state/sources.h: the files and flags that a policy is made from.
 *
 * Distrusts: the workspace's file, which is opened through no link, and only tightens until it is pinned.
 */
#pragma once

#include "common/buffer.h"
#include "common/digest.h"
#include "policy/file/diagnostics.h"
#include "state/options.h"
#include "state/stamp.h"

#define WORKSPACE_POLICY ".postern/policy.json"

enum source_kind {
    SOURCE_SYSTEM,
    SOURCE_USER,
    SOURCE_WORKSPACE,
    SOURCE_TOOL,   /* --tool-policy */
    SOURCE_OPTION, /* --policy */
    SOURCE_COUNT,
};

struct source_text {
    struct buffer bytes;
    bool present, trusted;
    char digest[DIGEST_SIZE];
};

struct source {
    char *name; /* As the user knows it; NULL if there is no such layer. */
    char *path; /* With links resolved once, so that none can be turned elsewhere later. */
    struct stamp stamp;
    struct source_text text;
};

struct sources {
    const struct options *options;
    char *workspace;          /* NULL for none. */
    char *here;               /* Where the relative paths of flags start; NULL if it has gone. */
    struct strings variables; /* NAME=VALUE: those that name proxies and models. */
    struct source files[SOURCE_COUNT];
};

/* Finds and reads the files. One that can't be read is a fault in `diagnostics`. Borrows options. */
void sources_open(struct sources *sources, const struct options *options, const char *workspace,
                  struct diagnostics *diagnostics);
void sources_free(struct sources *sources);
#define scoped_sources SCOPED(sources_free) struct sources

/* Reads one file again. The caller owns ret->bytes, also after a failure. */
int sources_read(const struct sources *sources, enum source_kind kind, struct source_text *ret,
                 struct error *err);

/* Trust pins: the SHA-256 of the workspace's file, as the user last accepted it. */
char *trust_path(const char *workspace); /* The caller owns it. */
