#include "common/csv.h"

#include <csv.h>
#include <errno.h>
#include <iconv.h>
#include <string.h>
#include <strings.h>
#include <unicase.h>

#include "common/buffer.h"
#include "common/shorten.h"

enum {
    HEADER_WITHIN_ROWS = 50
};

char *csv_trim(const char *text, size_t length)
{
    for (; length > 0 && (*text == ' ' || *text == '\t'); length--)
        text++;
    while (length > 0 && (text[length - 1] == ' ' || text[length - 1] == '\t'))
        length--;
    return text_copy_part(text, length);
}

static bool equal_but_for_case(const char *a, const char *b)
{
    int order;

    return u8_casecmp((const uint8_t *)a, strlen(a), (const uint8_t *)b, strlen(b), NULL, NULL, &order) ==
               0 &&
           order == 0;
}

static size_t count_matches(const cJSON *columns, const char *name, bool (*equal)(const char *, const char *),
                            int *ret_index)
{
    const cJSON *column;
    size_t count = 0;
    int index = 0;

    cJSON_ArrayForEach(column, columns) {
        if (cJSON_IsString(column) && equal(column->valuestring, name)) {
            *ret_index = index;
            count++;
        }
        index++;
    }
    return count;
}

size_t csv_find_column(const cJSON *columns, const char *name, int *ret_index)
{
    const size_t exact = count_matches(columns, name, text_equal, ret_index);

    return exact > 0 ? exact : count_matches(columns, name, equal_but_for_case, ret_index);
}

const char *csv_cell(const cJSON *columns, const cJSON *row, const char *name)
{
    int index = -1;

    csv_find_column(columns, name, &index);

    const char *value = cJSON_GetStringValue(cJSON_GetArrayItem(row, index));

    return value ? value : "";
}

void csv_close(struct csv *csv)
{
    json_drop(&csv->columns);
    json_drop(&csv->rows);
    pointer_drop(&csv->row_numbers);
}

/* One attempt at the file, with one separator. */
struct reading {
    const struct strings *wanted;
    cJSON *columns; /* NULL until the header is found. */
    int width;
    cJSON *rows;
    cJSON *widest; /* The likeliest header among the rows that were not it. */
    size_t *row_numbers, header_number;
    size_t row_count, cell_count, skipped, line;
    size_t breaks_in_cells; /* These begin a line, but no row. */

    cJSON *row;
    int row_width, empty_cells; /* Empty cells are added only once a full one follows them. */
    struct error fault;         /* Its code is 0 while there is none. */
};

static void reading_free(struct reading *reading)
{
    json_drop(&reading->columns);
    json_drop(&reading->rows);
    json_drop(&reading->widest);
    json_drop(&reading->row);
    pointer_drop(&reading->row_numbers);
}

static size_t row_number(const struct reading *reading)
{
    return reading->line - reading->breaks_in_cells;
}

static char *cell_text(const char *bytes, size_t length)
{
    scoped_buffer text = {0};

    for (size_t at = 0; at < length; at++)
        if (bytes[at] != '\r' || at + 1 == length || bytes[at + 1] != '\n')
            buffer_append(&text, bytes[at] == '\r' ? "\n" : bytes + at, 1);
    return csv_trim(buffer_text(&text), text.length);
}

static void on_cell(void *bytes, size_t length, void *context)
{
    struct reading *reading = context;
    scoped_text text = cell_text(bytes, length);

    if (reading->fault.code)
        return;
    for (const char *at = text; *at; at++)
        reading->breaks_in_cells += *at == '\n';
    if (!*text) {
        reading->empty_cells++;
        return;
    }
    reading->row_width += reading->empty_cells + 1;
    reading->cell_count += (size_t)reading->empty_cells + 1;
    if (reading->row_width > CSV_COLUMNS_MAX || reading->cell_count > CSV_CELLS_MAX) {
        (void)error_say(&reading->fault, E2BIG, "line %zu is past the limit of %d columns or %d cells",
                        reading->line, CSV_COLUMNS_MAX, CSV_CELLS_MAX);
        return;
    }
    for (; reading->empty_cells > 0; reading->empty_cells--)
        cJSON_AddItemToArray(reading->row, cJSON_CreateString(""));
    cJSON_AddItemToArray(reading->row, cJSON_CreateString(text));
}

static const char *wanted_with_count(const struct strings *wanted, const cJSON *columns, size_t least,
                                     size_t most)
{
    for (size_t i = 0; i < wanted->count; i++) {
        int index;
        const size_t count = csv_find_column(columns, wanted->items[i], &index);

        if (count >= least && count <= most)
            return wanted->items[i];
    }
    return NULL;
}

static void consider_header(struct reading *reading)
{
    if (!wanted_with_count(reading->wanted, reading->row, 0, 0)) {
        reading->columns = TAKE(reading->row);
        reading->width = reading->row_width;
        reading->header_number = row_number(reading);
        return;
    }
    reading->skipped++;
    if (reading->row_width > cJSON_GetArraySize(reading->widest)) {
        cJSON_Delete(reading->widest);
        reading->widest = TAKE(reading->row);
        reading->header_number = row_number(reading);
    }
}

static void add_row(struct reading *reading)
{
    if (reading->row_width > reading->width)
        (void)error_say(&reading->fault, EINVAL,
                        "line %zu has %d cells, but the header names %d; name every column, and put quotes "
                        "around a value that holds the separator",
                        reading->line, reading->row_width, reading->width);
    else if (reading->row_count == CSV_ROWS_MAX)
        (void)error_say(&reading->fault, E2BIG, "it is past the limit of %d rows; split it", CSV_ROWS_MAX);
    if (reading->fault.code)
        return;
    *ARRAY_APPEND(reading->row_numbers, reading->row_count) = row_number(reading);
    cJSON_AddItemToArray(reading->rows, TAKE(reading->row));
}

static void on_row(UNUSED int terminator, void *context)
{
    struct reading *reading = context;
    const bool is_fence = reading->row_width == 1 && reading->row->child &&
                          text_starts_with(reading->row->child->valuestring, "```");

    if (!reading->fault.code && reading->row_width > 0 && !is_fence)
        (reading->columns ? add_row : consider_header)(reading);
    cJSON_Delete(reading->row);
    reading->row = cJSON_CreateArray();
    reading->row_width = reading->empty_cells = 0;
}

/* Feeds the parser a line at a time, so that a fault has a line number. */
static void read_with(struct reading *reading, const char *text, char separator)
{
    struct csv_parser parser;

    reading->rows = cJSON_CreateArray();
    reading->row = cJSON_CreateArray();
    csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI);
    csv_set_delim(&parser, (unsigned char)separator);
    csv_set_blk_size(&parser, 64 * 1024);
    for (size_t length; *text && !reading->fault.code && reading->skipped < HEADER_WITHIN_ROWS;
         text += length) {
        length = strcspn(text, "\r\n");
        length += text_starts_with(text + length, "\r\n") ? 2 : text[length] != '\0';
        reading->line++;
        if (csv_parse(&parser, text, length, on_cell, on_row, reading) != length && !reading->fault.code)
            (void)error_say(&reading->fault, EINVAL,
                            "line %zu has a stray quote; put quotes around the whole value, and double those "
                            "inside it",
                            reading->line);
    }
    if (!reading->fault.code && csv_fini(&parser, on_cell, on_row, reading) != 0)
        (void)error_say(&reading->fault, EINVAL, "a quote is never closed, in the row after data row %zu",
                        reading->row_count);
    csv_free(&parser);
}

/* Ranks the separators: one that finds a header wins, and then one that finds more columns. */
static int score(const struct reading *reading)
{
    return reading->columns ? CSV_COLUMNS_MAX + reading->width : cJSON_GetArraySize(reading->widest);
}

static int explain_missing_header(const struct reading *reading, const char **ret_missing, struct error *err)
{
    if (!reading->widest && reading->fault.code)
        return error_say(err, reading->fault.code, "%s", reading->fault.text);
    if (!reading->widest)
        return error_say(err, EINVAL, "the file is empty");

    scoped_text columns = json_print(reading->widest);
    scoped_text clipped = text_shorten(columns, 500);

    *ret_missing = wanted_with_count(reading->wanted, reading->widest, 0, 0);
    return error_say(err, EINVAL, "no column is named \"%s\"; the header seems to be row %zu, %s",
                     *ret_missing, reading->header_number, clipped);
}

static int check_reading(const struct reading *reading, const char **ret_missing, struct error *err)
{
    if (!reading->columns)
        return explain_missing_header(reading, ret_missing, err);

    const char *ambiguous = wanted_with_count(reading->wanted, reading->columns, 2, SIZE_MAX);

    if (ambiguous)
        return error_say(err, EINVAL, "more than one column is named \"%s\"; rename one", ambiguous);
    if (reading->fault.code)
        return error_say(err, reading->fault.code, "%s", reading->fault.text);
    return reading->row_count > 0 ? 0 : error_say(err, EINVAL, "the file has a header, but no rows");
}

/* Spreadsheets save UTF-8, or UTF-16 with a byte-order mark. Other bytes could mean anything. */
static int decode(const char *bytes, size_t length, struct buffer *text, struct error *err)
{
    const bool is_utf16 =
        length >= 2 && (memcmp(bytes, "\xff\xfe", 2) == 0 || memcmp(bytes, "\xfe\xff", 2) == 0);
    iconv_t converter = iconv_open("UTF-8", is_utf16 ? "UTF-16" : "UTF-8");
    char *in = (char *)bytes, *out = buffer_reserve(text, 2 * length);
    size_t room = 2 * length, left = length, line = 1;

    if ((intptr_t)converter == -1)
        return error_set(err, errno, "convert the text");
    iconv(converter, &in, &left, &out, &room);
    iconv_close(converter);
    buffer_commit(text, 2 * length - room);

    const size_t valid = utf8_valid_length(text->data, text->length);

    if (left == 0 && valid == text->length)
        return is_utf16;
    for (size_t at = 0; at < valid; at++)
        line += text->data[at] == '\n';
    return error_say(err, EILSEQ, "line %zu %s; save the file as \"CSV UTF-8\"", line,
                     valid < text->length ? "has a NUL byte" : "is not UTF-8 text");
}

static int read_table(const char *text, const struct strings *wanted, struct csv *ret, struct error *err)
{
    SCOPED(reading_free) struct reading best = {0};
    char separators[] = ",;\t|";
    size_t lines_before = 0;

    if (strncasecmp(text, "sep=", 4) == 0 && text[4] && strcspn(text + 5, "\r\n") == 0) { /* Excel's hint. */
        memcpy(separators, (char[]){text[4], '\0'}, 2);
        text += text_starts_with(text + 5, "\r\n") ? 7 : 5 + (text[5] != '\0');
        lines_before = 1;
    }
    for (const char *separator = separators; *separator; separator++) {
        struct reading reading = {.wanted = wanted, .line = lines_before};

        read_with(&reading, text, *separator);
        if (separator == separators || score(&reading) > score(&best)) {
            reading_free(&best);
            best = reading;
        } else {
            reading_free(&reading);
        }
    }
    if (check_reading(&best, &ret->missing, err) < 0)
        return error_result(err);

    ret->columns = TAKE(best.columns);
    ret->rows = TAKE(best.rows);
    ret->row_numbers = TAKE(best.row_numbers);
    ret->header_number = best.header_number;
    ret->row_count = best.row_count;
    ret->rows_above_header = best.skipped;
    return 0;
}

int csv_read(const char *bytes, size_t length, const struct strings *wanted, struct csv *ret,
             struct error *err)
{
    scoped_buffer text = {0};
    const int was_utf16 = decode(bytes, length, &text, err);

    *ret = (struct csv){0};
    if (was_utf16 < 0)
        return error_result(err);

    const bool has_mark = text_starts_with(buffer_text(&text), CSV_BYTE_ORDER_MARK);

    ret->has_mark = has_mark || was_utf16;
    return read_table(buffer_text(&text) + (has_mark ? strlen(CSV_BYTE_ORDER_MARK) : 0), wanted, ret, err);
}
