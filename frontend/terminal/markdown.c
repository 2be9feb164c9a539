#include "frontend/terminal/markdown.h"

#include <ctype.h>
#include <md4c.h>
#include <stdio.h>
#include <string.h>

#include "frontend/terminal/console.h"

enum {
    NESTING_MAX = 16, /* Deeper lists and quotations are indented no further. */
    COLUMNS_LEAST = 8,
    RULE_COLUMNS = 40,
    TABLE_COLUMNS_MAX = 32,
};

enum look {
    LOOK_BOLD,
    LOOK_ITALIC,
    LOOK_STRUCK,
    LOOK_CODE,
    LOOK_LINK,
    LOOK_DIM,
    LOOK_COUNT,
};

/* A quotation, a list or one of its items. */
struct container {
    char mark[16]; /* What stands before its next row. */
    bool repeats_mark, is_numbered;
    unsigned next_number;
};

struct renderer {
    const struct transcript *transcript;
    struct buffer *into;
    struct container containers[NESTING_MAX + 1];
    size_t depth;
    bool wants_gap;

    struct buffer text;  /* Of the block or cell that is being read, with its colour sequences. */
    struct buffer label; /* The plain text of the link that is being read. */
    int looks[LOOK_COUNT];
    char last_byte;     /* Of the text so far. */
    uint64_t spelt_out; /* A bit for each open span, the innermost lowest. */
    struct strings cells;
    size_t table_columns;
};

static size_t width_of(const char *text)
{
    size_t columns = 0;

    for (size_t width; *text; columns += width)
        text += console_measure(text, columns, &width);
    return columns;
}

static struct container *innermost(struct renderer *renderer)
{
    return &renderer->containers[renderer->depth < NESTING_MAX ? renderer->depth : NESTING_MAX];
}

static size_t room(const struct renderer *renderer)
{
    size_t used = 1; /* A full row would wrap on some terminals. */

    for (size_t i = 1; i <= renderer->depth && i <= NESTING_MAX; i++)
        used += width_of(renderer->containers[i].mark);
    return renderer->transcript->columns > used + COLUMNS_LEAST ? renderer->transcript->columns - used
                                                                : COLUMNS_LEAST;
}

/* ---- Rows */

static void put_row(struct renderer *renderer, const char *text, size_t length)
{
    if (renderer->wants_gap)
        buffer_add(renderer->into, "\n");
    renderer->wants_gap = false;
    for (size_t i = 1; i <= renderer->depth && i <= NESTING_MAX; i++) {
        struct container *container = &renderer->containers[i];

        buffer_add(renderer->into, container->mark);
        if (!container->repeats_mark)
            snprintf(container->mark, sizeof container->mark, "%*s", (int)width_of(container->mark), "");
    }
    buffer_append(renderer->into, text, length);
    buffer_add(renderer->into, "\n");
}

/* The length of the first row: up to a line feed, or to the space before a word that does not fit. */
static size_t first_row_length(const char *text, size_t columns)
{
    size_t at = 0, space = 0;

    for (size_t column = 0, length, width; text[at] && text[at] != '\n'; at += length, column += width) {
        length = console_measure(text + at, column, &width);
        space = text[at] == ' ' ? at : space;
        if (column > 0 && column + width > columns)
            return space > 0 ? space : at;
    }
    return at;
}

static void put_rows(struct renderer *renderer, const char *text, size_t columns)
{
    for (size_t length; *text; text += length + (text[length] == ' ' || text[length] == '\n')) {
        length = first_row_length(text, columns);
        put_row(renderer, text, length);
    }
}

static void flush_text(struct renderer *renderer, size_t columns)
{
    put_rows(renderer, buffer_text(&renderer->text), columns);
    buffer_truncate(&renderer->text, 0);
}

/* Each word has its own colour sequences, so that none reaches the marks before the next row. */
static void add_text(struct renderer *renderer, const char *text, size_t length)
{
    static const char *const codes[] = {[LOOK_BOLD] = ";1",  [LOOK_ITALIC] = ";3", [LOOK_STRUCK] = ";9",
                                        [LOOK_CODE] = ";36", [LOOK_LINK] = ";4",   [LOOK_DIM] = ";2"};
    scoped_text part = text_copy_part(text, length);
    scoped_text safe = text_escape_lines(part);
    scoped_buffer look = {0};

    renderer->last_byte = length > 0 ? text[length - 1] : renderer->last_byte;
    for (size_t i = 0; i < LOOK_COUNT && renderer->transcript->colour; i++)
        buffer_add(&look, renderer->looks[i] > 0 ? codes[i] : "");
    for (const char *word = safe; *word;) {
        const size_t letters = strcspn(word, " \n"), blanks = strspn(word + letters, " \n");

        if (letters > 0 && look.length > 0)
            buffer_printf(&renderer->text, "\033[%sm%.*s\033[m", look.data + 1, (int)letters, word);
        else
            buffer_append(&renderer->text, word, letters);
        buffer_append(&renderer->text, word + letters, blanks);
        word += letters + blanks;
    }
}

static void add_dim(struct renderer *renderer, const char *text, size_t length)
{
    renderer->looks[LOOK_DIM]++;
    add_text(renderer, text, length);
    renderer->looks[LOOK_DIM]--;
}

/* What only a colour would show is spelt out where there are none. */
static void add_plain_mark(struct renderer *renderer, const char *mark)
{
    if (!renderer->transcript->colour)
        buffer_add(&renderer->text, mark);
}

/* ---- Tables */

static void add_repeated(struct buffer *into, const char *text, size_t count)
{
    while (count-- > 0)
        buffer_add(into, text);
}

static void put_grid(struct renderer *renderer, const size_t *widths)
{
    const size_t count = renderer->table_columns;
    scoped_buffer row = {0};
    scoped_buffer rule = {0};

    for (size_t i = 0; i < renderer->cells.count; i++) {
        const bool is_last = i % count == count - 1;

        buffer_add(&row, renderer->cells.items[i]);
        add_repeated(&row, " ", is_last ? 0 : widths[i % count] - width_of(renderer->cells.items[i]));
        buffer_add(&row, is_last ? "" : " │ ");
        if (i < count) {
            add_repeated(&rule, "─", widths[i]);
            buffer_add(&rule, is_last ? "" : "─┼─");
        }
        if (!is_last)
            continue;
        put_row(renderer, buffer_text(&row), row.length);
        buffer_truncate(&row, 0);
        if (i < count)
            put_row(renderer, buffer_text(&rule), rule.length);
    }
}

/* A table that is too wide becomes a list of records. */
static void put_records(struct renderer *renderer)
{
    const size_t count = renderer->table_columns;
    const bool has_body = renderer->cells.count > count;

    for (size_t i = has_body ? count : 0; i < renderer->cells.count; i++) {
        const bool is_named = has_body && width_of(renderer->cells.items[i % count]) <= RULE_COLUMNS;

        renderer->wants_gap |= i > count && i % count == 0;
        buffer_printf(&renderer->text, "%s%s%s", is_named ? renderer->cells.items[i % count] : "",
                      is_named ? ": " : "", renderer->cells.items[i]);
        flush_text(renderer, room(renderer));
    }
}

static void put_table(struct renderer *renderer)
{
    const size_t count = renderer->table_columns;
    size_t widths[TABLE_COLUMNS_MAX] = {0}, total = 3 * (count - 1);

    for (size_t i = 0; i < renderer->cells.count && count <= TABLE_COLUMNS_MAX; i++) {
        const size_t width = width_of(renderer->cells.items[i]);

        if (width > widths[i % count]) {
            total += width - widths[i % count];
            widths[i % count] = width;
        }
    }
    if (count <= TABLE_COLUMNS_MAX && total <= room(renderer))
        put_grid(renderer, widths);
    else
        put_records(renderer);
    strings_free(&renderer->cells);
}

/* ---- md4c's callbacks */

static void enter_container(struct renderer *renderer, MD_BLOCKTYPE type, const void *detail)
{
    struct container *outer = innermost(renderer), entered = {.repeats_mark = type == MD_BLOCK_QUOTE};
    const MD_BLOCK_LI_DETAIL *item = detail;

    if (type == MD_BLOCK_QUOTE) {
        strcpy(entered.mark, "│ ");
    } else if (type == MD_BLOCK_OL) {
        entered = (struct container){.is_numbered = true,
                                     .next_number = ((const MD_BLOCK_OL_DETAIL *)detail)->start};
    } else if (type == MD_BLOCK_LI) {
        if (outer->is_numbered)
            snprintf(entered.mark, sizeof entered.mark, "%u. ", outer->next_number++);
        else
            strcpy(entered.mark, "- ");
        if (item->is_task)
            buffer_add(&renderer->text, item->task_mark == ' ' ? "[ ] " : "[x] ");
    }
    renderer->depth++;
    *innermost(renderer) = entered;
}

static bool is_container(MD_BLOCKTYPE type)
{
    return type == MD_BLOCK_QUOTE || type == MD_BLOCK_UL || type == MD_BLOCK_OL || type == MD_BLOCK_LI;
}

static int on_enter_block(MD_BLOCKTYPE type, void *detail, void *context)
{
    struct renderer *renderer = context;

    renderer->last_byte = ' ';
    if (type != MD_BLOCK_P) /* The text of a tight list's item is in no paragraph. */
        flush_text(renderer, room(renderer));
    if (is_container(type))
        enter_container(renderer, type, detail);
    if (type == MD_BLOCK_TABLE)
        renderer->table_columns = ((const MD_BLOCK_TABLE_DETAIL *)detail)->col_count;
    if (type == MD_BLOCK_HR)
        add_repeated(&renderer->text, "─", room(renderer) < RULE_COLUMNS ? room(renderer) : RULE_COLUMNS);
    add_plain_mark(renderer, type == MD_BLOCK_H ? "# " : type == MD_BLOCK_CODE ? "```\n" : "");
    renderer->looks[LOOK_BOLD] += type == MD_BLOCK_H || type == MD_BLOCK_TH;
    renderer->looks[LOOK_CODE] += type == MD_BLOCK_CODE;
    return 0;
}

static int on_leave_block(MD_BLOCKTYPE type, UNUSED void *detail, void *context)
{
    struct renderer *renderer = context;

    renderer->looks[LOOK_BOLD] -= type == MD_BLOCK_H || type == MD_BLOCK_TH;
    renderer->looks[LOOK_CODE] -= type == MD_BLOCK_CODE;
    if (type == MD_BLOCK_TH || type == MD_BLOCK_TD) {
        strings_add(&renderer->cells, buffer_text(&renderer->text));
        buffer_truncate(&renderer->text, 0);
    }
    if (type == MD_BLOCK_TABLE && renderer->table_columns > 0)
        put_table(renderer);
    add_plain_mark(renderer, type == MD_BLOCK_CODE ? "```" : "");
    flush_text(renderer, type == MD_BLOCK_CODE ? SIZE_MAX / 2 : room(renderer));
    renderer->depth -= is_container(type);
    renderer->wants_gap |= type == MD_BLOCK_P || type == MD_BLOCK_TABLE ||
                           (renderer->depth == 0 && (is_container(type) || type == MD_BLOCK_H ||
                                                     type == MD_BLOCK_CODE || type == MD_BLOCK_HR));
    return 0;
}

static void change_look(struct renderer *renderer, MD_SPANTYPE type, int change)
{
    if (renderer->spelt_out & 1) {
        const char *marks = type == MD_SPAN_U ? "_" : type == MD_SPAN_EM ? "*" : "**";

        add_text(renderer, marks, strlen(marks));
        return;
    }
    renderer->looks[type == MD_SPAN_STRONG ? LOOK_BOLD
                    : type == MD_SPAN_EM   ? LOOK_ITALIC
                    : type == MD_SPAN_DEL  ? LOOK_STRUCK
                    : type == MD_SPAN_CODE ? LOOK_CODE
                                           : LOOK_LINK] += change;
    add_plain_mark(renderer, type == MD_SPAN_CODE ? "`" : type == MD_SPAN_DEL ? "~~" : "");
}

/* Underscores, and stars that begin within a word or a path, are more likely code than emphasis. */
static bool is_part_of_code(const struct renderer *renderer, MD_SPANTYPE type)
{
    const char before = renderer->last_byte;

    return type == MD_SPAN_U || ((type == MD_SPAN_EM || type == MD_SPAN_STRONG) &&
                                 ((isascii(before) && isalnum(before)) || before == '/' || before == '*'));
}

static int on_enter_span(MD_SPANTYPE type, UNUSED void *detail, void *context)
{
    struct renderer *renderer = context;

    renderer->spelt_out = renderer->spelt_out << 1 | is_part_of_code(renderer, type);
    change_look(renderer, type, 1);
    if (type == MD_SPAN_A || type == MD_SPAN_IMG)
        buffer_truncate(&renderer->label, 0);
    return 0;
}

static int on_leave_span(MD_SPANTYPE type, void *detail, void *context)
{
    struct renderer *renderer = context;
    const MD_ATTRIBUTE *target = type == MD_SPAN_A     ? &((const MD_SPAN_A_DETAIL *)detail)->href
                                 : type == MD_SPAN_IMG ? &((const MD_SPAN_IMG_DETAIL *)detail)->src
                                                       : NULL;
    scoped_text address = target && target->size > 0 ? text_copy_part(target->text, target->size) : NULL;

    change_look(renderer, type, -1);
    renderer->spelt_out >>= 1;
    if (address && !text_equal(address, buffer_text(&renderer->label))) {
        scoped_text shown = text_format(" (%s)", address);

        add_dim(renderer, shown, strlen(shown));
    }
    return 0;
}

/* Any other entity stays as it was written, so none can become a control character. */
static const char *entity_text(const char *entity, size_t length)
{
    static const char *const known[][2] = {
        {"&amp;", "&"}, {"&lt;", "<"}, {"&gt;", ">"}, {"&quot;", "\""}, {"&nbsp;", " "}};

    for (size_t i = 0; i < ARRAY_COUNT(known); i++)
        if (length == strlen(known[i][0]) && memcmp(entity, known[i][0], length) == 0)
            return known[i][1];
    return NULL;
}

static int on_text(MD_TEXTTYPE type, const MD_CHAR *text, MD_SIZE length, void *context)
{
    struct renderer *renderer = context;
    const char *entity = type == MD_TEXT_ENTITY ? entity_text(text, length) : NULL;

    if (renderer->looks[LOOK_LINK] > 0)
        buffer_append(&renderer->label, text, length);
    add_text(renderer, entity ? entity : text, entity ? strlen(entity) : length);
    return 0;
}

void markdown_render(const struct transcript *transcript, const char *text, size_t length,
                     struct buffer *into)
{
    static const MD_PARSER parser = {
        .flags =
            MD_FLAG_TABLES | MD_FLAG_STRIKETHROUGH | MD_FLAG_TASKLISTS | MD_FLAG_NOHTML | MD_FLAG_UNDERLINE,
        .enter_block = on_enter_block,
        .leave_block = on_leave_block,
        .enter_span = on_enter_span,
        .leave_span = on_leave_span,
        .text = on_text,
    };
    struct renderer renderer = {transcript, into};

    md_parse(text, (MD_SIZE)length, &parser, &renderer);
    buffer_free(&renderer.text);
    buffer_free(&renderer.label);
    strings_free(&renderer.cells);
}
