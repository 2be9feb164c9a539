/* settings/collect/setting.h: deciding what a sandbox gets of one setting, whichever tool it belongs to. */
#pragma once

#include "settings/collect/collection.h"

struct setting {
    const char *tool;
    const char *path;   /* The names that lead to it, joined by dots, in lower case. */
    const char *name;   /* The last of them. */
    const char *value;  /* NULL for a table or a list. */
    const char *server; /* The address that it belongs to, or NULL. */
};

/* Whether a rule leaves all of it out, which is then reported. */
bool setting_is_refused(struct collection *all, const struct setting *setting);
/* The value for the sandbox, which the caller owns, or NULL if it is left out. Brings a file that it names.
 */
char *setting_carry(struct collection *all, const struct setting *setting);

/* A login is often kept apart from its address, and tied to it by a name. */
void server_note(struct collection *all, const char *tool, const char *name, const char *url);
const char *server_find(const struct collection *all, const char *tool, const char *name);

char *text_lower(const char *text); /* The caller owns it. */
