#include <glob.h>
#include <sys/stat.h>

#include "common/fd.h"
#include "common/file.h"
#include "tests/support/lab.h"

static const char *absolute(const char *path)
{
    return path[0] == '/' ? path : text_format("%s/%s", lab.workspace, path);
}

static void make_own_folder(const char *folder)
{
    if (lab_exists(folder))
        return;
    make_own_folder(path_parent(folder));
    cr_assert(mkdir(folder, 0755) == 0 && chown(folder, lab.uid, lab.uid) == 0, "make %s", folder);
}

void lab_write(const char *path, const char *text)
{
    path = absolute(path);
    make_own_folder(path_parent(path));

    const mode_t mode = text_starts_with(text, "#!") ? 0755 : 0644;
    scoped_fd fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, mode);

    cr_assert(fd >= 0 && fchown(fd, lab.uid, lab.uid) == 0 && fd_write_all(fd, text, strlen(text)) == 0,
              "write %s", path);
}

const char *lab_read(const char *path)
{
    struct buffer text = {0};
    struct error err;

    return file_read(AT_FDCWD, absolute(path), 1 << 30, &text, &err) < 0 ? NULL : buffer_take(&text);
}

bool lab_exists(const char *path)
{
    struct stat status;

    return lstat(absolute(path), &status) == 0;
}

const char *lab_path(const char *name)
{
    return text_format("%s/%s", lab.folder, name);
}

const char *lab_last_session(void)
{
    glob_t found;

    if (glob(text_format("%s/sessions/*", lab.state), 0, NULL, &found) != 0)
        return NULL;

    size_t last = found.gl_pathc - 1;

    while (last > 0 && text_ends_with(found.gl_pathv[last], "-admin"))
        last--;
    return strrchr(found.gl_pathv[last], '/') + 1;
}

cJSON *lab_audit(const char *event)
{
    const char *session = lab_last_session();
    const char *line =
        session ? lab_read(text_format("%s/sessions/%s/audit.jsonl", lab.state, session)) : NULL;
    cJSON *records = cJSON_CreateArray();

    for (const char *end; line && (end = strchr(line, '\n')); line = end + 1) {
        cJSON *record = NULL;
        struct error err;

        if (json_parse(line, (size_t)(end - line), &record, &err) < 0)
            cr_assert_fail("a bad audit record: %s", err.text);
        if (!event || text_equal(json_text(record, "event"), event))
            cJSON_AddItemToArray(records, record);
        else
            cJSON_Delete(record);
    }
    return records;
}

cJSON *lab_audit_one(const char *event)
{
    cJSON *records = lab_audit(event);

    cr_assert_eq(cJSON_GetArraySize(records), 1, "not one %s in: %s", event, json_print(lab_audit(NULL)));
    return records->child;
}

size_t count_in(const char *text, const char *part)
{
    size_t count = 0;

    for (; text && (text = strstr(text, part)); text += strlen(part))
        count++;
    return count;
}
