/* common/csv.h: reading CSV files as spreadsheets save them. Pure.
 *
 * Distrusts: every byte. The supervisor must not link it.
 */
#pragma once

#include "common/json.h"

#define CSV_BYTE_ORDER_MARK "\xef\xbb\xbf"

enum {
    CSV_ROWS_MAX = 10000,
    CSV_COLUMNS_MAX = 1000,
    CSV_CELLS_MAX = 500000,
};

/* A zeroed one is empty. */
struct csv {
    cJSON *columns;      /* [NAME] */
    cJSON *rows;         /* [[CELL]], trimmed. A row may have fewer cells than there are columns. */
    size_t *row_numbers; /* As a spreadsheet shows them, which counts the header and empty rows. */
    size_t header_number, row_count, rows_above_header;
    bool has_mark;       /* The file began with a byte-order mark. */
    const char *missing; /* After a failure: the wanted column that the likeliest header lacks, or NULL. */
};

/* The header is the first row that names every wanted column, which also settles the separator.
 * Free *ret after a failure too. */
int csv_read(const char *bytes, size_t length, const struct strings *wanted, struct csv *ret,
             struct error *err);
void csv_close(struct csv *csv);
#define scoped_csv SCOPED(csv_close) struct csv

/* Returns how many columns have that name, and the index of one. Letter case counts only to break a tie. */
size_t csv_find_column(const cJSON *columns, const char *name, int *ret_index);
/* "" if the row has no such cell. */
const char *csv_cell(const cJSON *columns, const cJSON *row, const char *name);
/* The text without the spaces around it. The caller owns it. */
char *csv_trim(const char *text, size_t length);
