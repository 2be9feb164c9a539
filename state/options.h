/* state/options.h: the options that sessions share. */
#pragma once

#include <stdint.h>
#include <unistd.h>

#include "common/flags.h"

enum ask_mode {
    ASK_UNSET, /* Only in options: a session always has one of the others. */
    ASK_TERMINAL,
    ASK_QUEUE,
    ASK_SUSPEND,
    ASK_NEVER,
};

struct options {
    const char *folder; /* -C */
    const char *policy_file;
    const char *tool_policy; /* A layer from the program that starts this session: a preset's, an editor's. */
    const char *preset;      /* The file of the agent that `postern wrap` runs. */
    struct strings policy_files; /* Holds policy_file. */
    struct strings allow, allow_private, deny, read, write, unhide, env, host_ports, publish; /* As typed. */
    enum ask_mode ask;
    uint64_t ask_timeout_seconds, timeout_seconds; /* 0 if not given. */
    const char *user;
    bool staged;
    const char *provider, *model, *base_url, *api_key_env;
    const char *effort;             /* As typed, or NULL. */
    uint64_t max_steps, max_tokens; /* 0 if not given. */
    struct strings images;          /* Paths, as typed. */
    struct strings words;
};

/* The lists that make a layer of the policy. */
#define OPTIONS_OF_POLICY(o) \
    &(o)->allow, &(o)->allow_private, &(o)->deny, &(o)->read, &(o)->write, &(o)->unhide, &(o)->env, \
        &(o)->host_ports, &(o)->publish

/* Reads the shared options and syntax->flags, the command's own. The model's options are refused unless
 * `with_model` is set. --help prints syntax->help and then the shared options. */
int options_parse(const struct flag_syntax *syntax, bool with_model, int argc, char **argv,
                  struct options *ret, struct error *err);
void options_free(struct options *options);
#define scoped_options SCOPED(options_free) struct options
