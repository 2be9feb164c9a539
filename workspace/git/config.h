/* workspace/git/config.h: git's configuration and pointer files, read without running git.
 *
 * Distrusts: every byte.
 */
#pragma once

#include "common/buffer.h"
#include "common/text.h"

enum {
    GIT_CONFIG_BYTES_MAX = 1024 * 1024
};

struct git_setting {
    char *key;              /* "section.name", or "section.*.name" with a subsection, in lower case. */
    char *value;            /* "true" where the name stands alone. */
    const char *subsection; /* "" if there is none. */
    size_t start, end;      /* Where it stands in the text, with its line end. */
};

struct git_config {
    struct git_setting *settings; /* Never NULL once parsed, so `settings + count` is defined. */
    size_t count;
    struct strings subsections;
    bool malformed; /* The settings are those before the fault. */
};

void git_config_parse(const char *text, size_t length, struct git_config *ret);
int git_config_read(const char *path, struct git_config *ret);                /* 0 or a negative errno. */
const char *git_config_get(const struct git_config *config, const char *key); /* The last value, or NULL. */
void git_config_free(struct git_config *config);
#define scoped_git_config SCOPED(git_config_free) struct git_config

/* Appends a setting with another value, under a heading unless `previous` is of the same section. */
void git_setting_print(struct buffer *into, const struct git_setting *setting, const char *value,
                       const struct git_setting *previous);

/* The path after `prefix` in a `.git`, `gitdir` or `commondir` file; NULL if the text is malformed. */
char *git_pointer_parse(const struct buffer *text, const char *prefix);
