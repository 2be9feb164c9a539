#include <errno.h>

#include "agent/csv/slots.h"
#include "agent/csv/table.h"
#include "agent/values.h"
#include "common/buffer.h"

static void remark_on_gap(const struct csv *csv, const struct strings *slots, const cJSON *row, size_t number,
                          const char *guess, struct buffer *remarks)
{
    for (size_t i = 0; i < slots->count; i++)
        if (!*csv_cell(csv->columns, row, slots->items[i])) {
            buffer_printf(remarks, " Row %zu has no value for {%s}: check whether it is %s.", number,
                          slots->items[i], guess);
            return;
        }
}

/* A row of units or totals looks like data with a gap, so it is run, and pointed out. */
static char *remarks_on(const struct csv *csv, const struct strings *slots)
{
    scoped_buffer remarks = {0};

    if (csv->rows_above_header > 0)
        buffer_printf(&remarks, " Rows above the header, which were left out: %zu.", csv->rows_above_header);
    remark_on_gap(csv, slots, csv->rows->child, 1, "a row of units", &remarks);
    if (csv->row_count > 1)
        remark_on_gap(csv, slots, json_last(csv->rows), csv->row_count, "a total", &remarks);
    return text_copy(buffer_text(&remarks));
}

int csv_table_read(const char *bytes, size_t length, const char *instruction, cJSON **ret, struct error *err)
{
    scoped_strings slots = {0};
    scoped_csv csv = {0};
    struct error fault;

    slots_list(instruction, &slots);
    if (slots.count == 0)
        return error_say(err, EINVAL,
                         "the instruction has no {column} slot, so every row would get the same task");
    if (csv_read(bytes, length, &slots, &csv, &fault) < 0)
        return csv.missing
                   ? error_say(err, fault.code, "%s; write {{%s}} if it is no slot", fault.text, csv.missing)
                   : error_say(err, fault.code, "%s", fault.text);

    scoped_text remarks = remarks_on(&csv, &slots);

    *ret = cJSON_CreateObject();
    json_set_text(*ret, "remarks", remarks);
    json_set(*ret, "columns", TAKE(csv.columns));
    json_set(*ret, "rows", TAKE(csv.rows));
    json_set_flag(*ret, "bom", csv.has_mark);
    return 0;
}
