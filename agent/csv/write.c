#include "agent/csv/table.h"
#include "common/buffer.h"
#include "common/shorten.h"
#include "common/spreadsheet.h"

enum {
    RESULT_CELL_BYTES_MAX = 32000 /* A spreadsheet's cell holds 32,767 characters. */
};

static void add_row(struct buffer *file, const cJSON *row, int width, const char *status, const char *result)
{
    const cJSON *cell = row ? row->child : NULL;

    for (int column = 0; column < width; column++) {
        const char *text = cJSON_GetStringValue(cell);

        spreadsheet_add_cell(file, text ? text : "", ",");
        cell = cell ? cell->next : NULL;
    }
    spreadsheet_add_cell(file, status, ",");
    spreadsheet_add_cell(file, result, "\r\n");
}

/* The input may be an earlier job's output, and so have "status" and "result" columns already. */
static char *unused_name(const cJSON *columns, const char *wanted)
{
    char *name = text_copy(wanted);

    for (int number = 2, index; csv_find_column(columns, name, &index) > 0; number++) {
        free(name);
        name = text_format("%s_%d", wanted, number);
    }
    return name;
}

char *csv_table_write(const cJSON *table, cJSON *const *outcomes)
{
    const cJSON *columns = json_get(table, "columns"), *row;
    const int width = cJSON_GetArraySize(columns);
    scoped_text status = unused_name(columns, "status");
    scoped_text result = unused_name(columns, "result");
    scoped_buffer file = {0};

    if (json_flag(table, "bom"))
        buffer_add(&file, CSV_BYTE_ORDER_MARK);
    add_row(&file, columns, width, status, result);
    cJSON_ArrayForEach(row, json_get(table, "rows")) {
        scoped_text text = text_shorten(json_text_or(*outcomes, "text", ""), RESULT_CELL_BYTES_MAX);

        add_row(&file, row, width, json_text_or(*outcomes++, "status", "not started"), text);
    }
    return buffer_take(&file);
}
