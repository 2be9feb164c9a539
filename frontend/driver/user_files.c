#include "frontend/driver/user_files.h"

#include <errno.h>

#include "common/file.h"
#include "common/image.h"
#include "common/listing.h"
#include "frontend/supervisor/link.h"

enum {
    WORDS_BYTES_MAX = 64 * 1024,
    SKILLS_MAX = 100,
};

struct image_file {
    char *path;
    struct buffer bytes;
    bool is_too_large;
};

static struct {
    cJSON *words;
    struct strings faults;
    struct image_file *images;
    size_t image_count;
} files;

/* NULL if there is no such file, or after a fault. */
static char *read_words(const char *path)
{
    scoped_buffer bytes = {0};
    struct error err;

    if (file_read(AT_FDCWD, path, WORDS_BYTES_MAX, &bytes, &err) < 0) {
        if (err.code != ENOENT && err.code != ENOTDIR)
            strings_add(&files.faults, err.text);
        return NULL;
    }

    const size_t mark = text_starts_with(buffer_text(&bytes), "\xef\xbb\xbf") ? 3 : 0;

    return utf8_repair(buffer_text(&bytes) + mark, bytes.length - mark);
}

static void read_skills(const char *config_folder)
{
    scoped_text folder = path_join(config_folder, "skills");
    cJSON *skills = cJSON_AddArrayToObject(files.words, "skills");
    scoped_strings names = {0};

    (void)folder_list(AT_FDCWD, folder, &names);
    for (size_t i = 0; i < names.count && i < SKILLS_MAX; i++) {
        scoped_text path = text_format("%s/%s/SKILL.md", folder, names.items[i]);
        scoped_text text = read_words(path);
        cJSON *skill = text ? cJSON_CreateObject() : NULL;

        if (!skill)
            continue;
        json_set_text(skill, "path", path);
        json_set_text(skill, "text", text);
        cJSON_AddItemToArray(skills, skill);
    }
    if (names.count > SKILLS_MAX)
        strings_add_owned(&files.faults, text_format("%s holds more than %d skills", folder, SKILLS_MAX));
}

static int read_image(const char *path, struct error *err)
{
    struct image_file *image = ARRAY_APPEND(files.images, files.image_count);
    const int result = file_read(AT_FDCWD, path, IMAGE_BYTES_MAX, &image->bytes, err);

    image->path = text_copy(path);
    image->is_too_large = result == -EFBIG;
    return result < 0 && !image->is_too_large ? error_wrap(err, "--image") : 0;
}

int user_files_read(const cJSON *start, bool may_submit, struct error *err)
{
    const char *config_folder = json_text(start, "config_folder");
    const cJSON *path;

    if (!json_get(start, "images")) /* No agent is driven. */
        return 0;
    cJSON_ArrayForEach(path, json_get(start, "images")) {
        if (!may_submit)
            return error_say(err, EINVAL, "--image goes with a message; give a TASK");
        if (read_image(path->valuestring, err) < 0)
            return error_result(err);
    }

    scoped_text own_path = path_join(config_folder, "AGENTS.md");
    scoped_text instructions = read_words(own_path);

    files.words = cJSON_CreateObject();
    json_set_text(files.words, "instructions", instructions);
    read_skills(config_folder);
    return 0;
}

cJSON *user_files_take_words(void)
{
    for (size_t i = 0; i < files.faults.count; i++)
        notice("some of your own instructions are left out: %s", files.faults.items[i]);
    strings_free(&files.faults);
    return TAKE(files.words);
}

static void attach(cJSON *input, const struct image_file *file)
{
    scoped_json image = NULL;
    struct error err = {EFBIG, IMAGE_TOO_LARGE};

    if (file->is_too_large ||
        image_from_bytes(buffer_text(&file->bytes), file->bytes.length, &image, &err) < 0) {
        notice("%s is left out: %s", file->path, err.text);
        return;
    }
    if (!cJSON_IsArray(json_get(input, "attachments")))
        json_set(input, "attachments", cJSON_CreateArray());
    json_set_text(image, "name", file->path);
    cJSON_AddItemToArray(json_get(input, "attachments"), TAKE(image));
}

void user_files_attach_images(cJSON *input)
{
    for (struct image_file *file = files.images; files.image_count > 0; files.image_count--, file++) {
        attach(input, file);
        buffer_free(&file->bytes);
        free(file->path);
    }
    free(TAKE(files.images));
}
