/* cli/audit/read/cells.h: the cells of a table on stdout. */
#pragma once

#include "cli/audit/read/words.h"

/* Prints the text escaped and, on a terminal, in the tone's colour. With a width, it is padded to that many
 * columns (to the left for a negative width) and followed by a gap. */
void print_cell(const char *text, int width, enum tone tone);
void print_heading(const char *text); /* A whole line. */
/* The escaped text's start, in at most `width` columns. The caller owns it. */
char *cell_fitted(const char *text, int width);
