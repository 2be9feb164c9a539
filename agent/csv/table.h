/* agent/csv/table.h: the table of a CSV job, and its instruction with {column} slots. Pure.
 *
 * Distrusts: the file, which is the repository's, and the results, which are a model's.
 * A table is {columns: [NAME], rows: [[CELL]], bom, remarks}. A row may have fewer cells than there are
 * columns. `remarks` tells the model what was left out of the file, and which rows may not be data.
 */
#pragma once

#include "common/csv.h"

enum {
    CSV_TASK_BYTES_MAX = 1024 * 1024,
};

/* The header is the first row that names every slot of `instruction`, which also settles the separator. */
int csv_table_read(const char *bytes, size_t length, const char *instruction, cJSON **ret, struct error *err);
/* The instruction with the row's values in its slots; NULL past CSV_TASK_BYTES_MAX. The caller owns it. */
char *csv_fill_slots(const char *instruction, const cJSON *table, const cJSON *row);
/* The table as CSV, with each row's outcome ({status, text} or NULL) and no cell that is a formula.
 * The caller owns it. */
char *csv_table_write(const cJSON *table, cJSON *const *outcomes);
