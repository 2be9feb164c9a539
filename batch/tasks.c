#include "batch/tasks.h"

#include <errno.h>
#include <string.h>
#include <uninorm.h>

#include "common/csv.h"
#include "common/file.h"
#include "common/map.h"
#include "common/shorten.h"
#include "state/audit_redact.h"

enum {
    NAME_BYTES_MAX = 200,    /* The name of an attempt's folder is a little longer. */
    CELL_BYTES_MAX = 100000, /* The kernel takes 128 KiB in one argument. */
    HEX_TOKEN_MIN = 32,
};

static const char *const columns[] = {"name", "repository", "ref", "command", "task"};

bool tasks_equal(const cJSON *a, const cJSON *b)
{
    for (size_t i = 0; i < ARRAY_COUNT(columns); i++)
        if (!text_equal(json_text(a, columns[i]), json_text(b, columns[i])))
            return false;
    return true;
}

/* As git tells them apart: an address has a colon before its first slash. */
const char *task_local_path(const cJSON *task)
{
    const char *repository = json_text(task, "repository");

    if (text_starts_with(repository, "file:///"))
        return repository + strlen("file://");
    return repository[strcspn(repository, ":/")] == ':' ? NULL : repository;
}

static bool is_plain_line(const char *text)
{
    scoped_text escaped = text_escape(text);

    return text_equal(escaped, text);
}

/* Forges put a plain user name in the addresses that they show, and take a token in its place. */
static bool has_secret(const char *repository)
{
    const char *scheme_end = strstr(repository, "://");
    const char *login = scheme_end ? scheme_end + strlen("://") : "";
    const char *end = memrchr(login, '@', strcspn(login, "/"));
    scoped_text user = text_copy_part(login, end ? (size_t)(end - login) : 0);
    scoped_json shown = cJSON_CreateString(user);

    audit_redact(shown);
    return strchr(user, ':') || !text_equal(shown->valuestring, user) ||
           strspn(user, "0123456789abcdef") >= HEX_TOKEN_MIN;
}

static int check_name(const char *name, struct error *err)
{
    if (strlen(name) > NAME_BYTES_MAX)
        return error_say(err, EINVAL, "the name is longer than the limit of %d bytes", NAME_BYTES_MAX);
    if (strchr(name, '/') || name[0] == '.' || !is_plain_line(name))
        return error_say(err, EINVAL,
                         "the name \"%s\" can't be a folder of the results: it may not begin with a dot, or "
                         "hold a slash or a control character",
                         name);
    if (text_equal(name, BATCH_FILE))
        return error_say(err, EINVAL, "the name " BATCH_FILE " is taken by the list of tasks");
    return 0;
}

int task_check(const cJSON *task, struct error *err)
{
    const char *repository = json_text(task, "repository"), *ref = json_text_or(task, "ref", "");
    const cJSON *cell;

    cJSON_ArrayForEach(cell, task)
        if (cJSON_IsString(cell) && strlen(cell->valuestring) > CELL_BYTES_MAX)
            return error_say(err, E2BIG, "the %s is longer than the limit of %d bytes", cell->string,
                             CELL_BYTES_MAX);
    if (!json_text(task, "name") || !repository)
        return error_say(err, EINVAL, "it has no %s", json_text(task, "name") ? "repository" : "name");
    if (!json_text(task, "command") && !json_text(task, "task"))
        return error_say(err, EINVAL, "it has neither a command nor a task");
    if (json_text(task, "command") && json_text(task, "task"))
        return error_say(
            err, EINVAL,
            "it has both a command and a task; keep one, and put quotes around a value that holds "
            "the separator");
    if (has_secret(repository))
        return error_say(
            err, EINVAL,
            "the repository's address holds a password or a token, which the task and the results would "
            "get; use the policy's `credentials`");
    if (ref[0] == '-' || strchr(ref, ':') || !is_plain_line(ref))
        return error_say(err, EINVAL, "the ref \"%s\" is no branch, tag or commit", ref);
    return check_name(json_text(task, "name"), err);
}

static int check_columns(const cJSON *header, struct strings *ret_unused, struct error *err)
{
    bool is_used[CSV_COLUMNS_MAX] = {false};
    const cJSON *column;
    int index = 0;

    if (csv_find_column(header, "command", &index) + csv_find_column(header, "task", &index) == 0)
        return error_say(err, EINVAL, "no column is named \"command\" or \"task\"");
    for (size_t i = 0; i < ARRAY_COUNT(columns); i++) {
        const size_t count = csv_find_column(header, columns[i], &index);

        if (count > 1)
            return error_say(err, EINVAL, "more than one column is named \"%s\"; rename one", columns[i]);
        is_used[index] |= count == 1;
    }
    index = 0;
    cJSON_ArrayForEach(column, header)
        if (!is_used[index++] && *column->valuestring)
            strings_add(ret_unused, column->valuestring);
    return 0;
}

/* An accent may be saved as a character of its own, and the name must still lead to the same folder. */
static void compose_name(cJSON *task)
{
    const char *name = json_text_or(task, "name", "");
    size_t length = 0;
    scoped_text composed =
        (char *)u8_normalize(UNINORM_NFC, (const uint8_t *)name, strlen(name) + 1, NULL, &length);

    json_set_text(task, "name", *name ? composed : NULL);
}

static cJSON *task_of_row(const cJSON *header, const cJSON *row)
{
    cJSON *task = cJSON_CreateObject();

    for (size_t i = 0; i < ARRAY_COUNT(columns); i++) {
        const char *cell = csv_cell(header, row, columns[i]);

        json_set_text(task, columns[i], *cell ? cell : NULL);
    }
    compose_name(task);
    return task;
}

/* Files that were joined end to end repeat their header. */
static int add_rows(const struct csv *csv, cJSON *tasks, struct map *rows_by_name, struct error *err)
{
    size_t *number = csv->row_numbers;

    for (const cJSON *row = csv->rows->child; row; row = row->next, number++) {
        if (cJSON_Compare(row, csv->columns, true))
            continue;

        cJSON *task = task_of_row(csv->columns, row);

        cJSON_AddItemToArray(tasks, task);
        if (task_check(task, err) < 0)
            return error_wrap(err, "row %zu", *number);

        const size_t *earlier = map_put(rows_by_name, json_text(task, "name"), number);

        if (earlier)
            return error_say(err, EINVAL, "row %zu: the name \"%s\" is already that of row %zu", *number,
                             json_text(task, "name"), *earlier);
    }
    return tasks->child ? 0 : error_say(err, EINVAL, "the file has a header, but no rows");
}

int tasks_parse(const char *bytes, size_t length, cJSON **ret, struct strings *ret_unused, struct error *err)
{
    const struct strings wanted = {(char *[]){"name", "repository"}, 2};
    scoped_json tasks = cJSON_CreateArray();
    scoped_csv csv = {0};
    struct map rows_by_name = {0};

    if (csv_read(bytes, length, &wanted, &csv, err) < 0)
        return error_result(err);
    if (check_columns(csv.columns, ret_unused, err) < 0)
        return error_wrap(err, "row %zu", csv.header_number);

    const int result = add_rows(&csv, tasks, &rows_by_name, err);

    map_free(&rows_by_name, NULL);
    if (result == 0)
        *ret = TAKE(tasks);
    return result;
}

int tasks_load(const char *path, cJSON **ret, struct error *err)
{
    scoped_buffer bytes = {0};
    scoped_strings unused = {0};

    if (file_read(AT_FDCWD, path, TASK_FILE_BYTES_MAX, &bytes, err) < 0)
        return error_result(err);
    if (tasks_parse(buffer_text(&bytes), bytes.length, ret, &unused, err) < 0)
        return error_wrap(err, "%s", path);

    scoped_text names = strings_join(&unused, ", ");
    scoped_text shown = text_shorten(names, 200);

    if (unused.count > 0)
        tell_user("%s: left out the columns %s; tasks have name, repository, ref, command and task", path,
                  shown);
    return 0;
}
