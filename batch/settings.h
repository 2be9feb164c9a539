/* batch/settings.h: a batch's command line. Most of it is handed on to `postern`, which judges it. */
#pragma once

#include <stdint.h>

#include "common/flags.h"

struct settings {
    const char *tasks;  /* The one word beside the flags. */
    const char *folder; /* -o */
    const char *policy_file, *user;
    uint64_t jobs; /* 0 if not given. */
    bool retries_failed, queues_asks;
    struct strings shared, for_agent, for_clone; /* As --flag=value. Every session gets the first. */
    struct strings line, words;                  /* These hold what the flags point to. */
};

/* `own_flags` are the subcommand's. --help prints `help`, and then the options that are read here. */
int settings_parse(const char *help, const struct flag *own_flags, int argc, char **argv,
                   struct settings *ret, struct error *err);
/* Adds --clone-allow and its kin under the names that `postern` knows. */
void settings_add_for_clone(const struct settings *settings, struct strings *into);
void settings_free(struct settings *settings);
#define scoped_settings SCOPED(settings_free) struct settings
