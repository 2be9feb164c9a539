/* workspace/table/table.h: the table of what the host runs. It says which writes reach the host.
 *
 * Distrusts: every path. The broker and `changes apply` ask here before each write; content.h then judges
 * the bytes of those files whose rule depends on them.
 */
#pragma once

#include "common/json.h"
#include "common/map.h"
#include "workspace/files/place.h"
#include "workspace/table/patterns.h"

/* From the most lenient to the strictest. */
enum rule {
    RULE_ORDINARY,
    RULE_GIT_DATA, /* Passes as a plain file that has no other name. */
    RULE_BRANCH,   /* The same, once its commits are on record as a sandbox's. */
    RULE_CONFIG,   /* The changes to inert keys pass. */
    RULE_TODO,     /* Passes without new `exec` lines. */
    RULE_OPTIONS,  /* Passes if it names only git's own strategies, and options that name no file. */
    RULE_PATHS,    /* Passes if no path in it leads out of the checkout. */
    RULE_DOT_GIT,  /* These three pointers pass if they lead to a place that is judged. */
    RULE_GITDIR,
    RULE_COMMONDIR,
    RULE_VOUCHED,    /* Passes as one of the user's own commits holds it. */
    RULE_QUARANTINE, /* Never passes. */
    RULE_LOCK,       /* Git's draft of a judged file. Never passes, and only its maker may touch it. */
    RULE_POLICY,     /* Never passes, and nor does its removal. */
    RULE_REFUSE,     /* No tool needs the write, and no placeholder for it is harmless. */
};

struct verdict {
    enum rule rule;
    const char *reason;
    size_t git_folder; /* The length of the innermost git folder's path, or 0. */
    /* The same for the innermost that is a root or is called .git. No clone can bring such a folder along, so
     * all in it is the user's or has been judged. */
    size_t dot_git;
};

struct table {
    const struct roots *roots;
    char *workspace;
    char *outside_git; /* The workspace's git folder, if that lies elsewhere. Patterns call it ".git". */
    struct patterns protect, unprotect, policies;
    /* Folded paths that git's settings name or that protected links lead to, and the folders above them. */
    struct map named, no_links;
    /* Relative values of core.hooksPath: all of them, and those that hold for every repository. */
    struct strings hooks, global_hooks;

    /* For judging the tree as it is about to be. Each may be NULL. */
    const char *moving_from, *moving_to, *completing;

    char *cached_folder; /* The folder of the last path, and the lengths of the git folders above it. */
    size_t *cached_git_folders, cached_count;
};

/* Adds what the survey found. May be called again with newer findings. */
int table_load(struct table *table, const cJSON *rules, struct error *err);
void table_add_named(struct table *table, const char *path);
void table_forbid_links(struct table *table, const char *path); /* There, and at every folder above. */
/* Call it after anything that can make or unmake a git folder. */
void table_forget(struct table *table);
void table_free(struct table *table);

/* `type` is that of the file that is to be there. A folder's own verdict is that of the files in it. */
struct verdict table_judge(struct table *table, const char *path, mode_t type);

bool verdict_is_object(const struct verdict *verdict, const char *path);

static inline bool rule_is_plain(enum rule rule)
{
    return rule <= RULE_GIT_DATA;
}

/* For the survey: whether a name is the first of a row for editors, shells and agents. */
bool table_has_name(const char *name);
