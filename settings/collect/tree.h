/* settings/collect/tree.h: a whole settings file, without its secrets. */
#pragma once

#include "settings/collect/collection.h"
#include "settings/formats/formats.h"

/* Returns 1 and the file's tree, or 0 if it is absent. One that can't be read is reported, and gives -errno.
 * The path becomes all->origin. */
int tree_read(struct collection *all, const char *tool, const char *path, const struct format *format,
              struct node *root);
/* The names that lead to it, joined by dots, in lower case and without brackets, quotes or spaces. The caller
 * owns it. */
char *tree_path_of(const struct node *node);
/* Replaces each secret by a placeholder, or leaves it out. */
void tree_carry(struct collection *all, const char *tool, struct node *root);
