/* What a repository has to say to an agent: the instruction files on the way to the folder in "path", others
 * nearest its root, and the headers of its skills. */
#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/file.h"
#include "sandbox/tool/edits.h"
#include "sandbox/tool/tool.h"
#include "sandbox/tool/walk.h"

enum {
    OTHERS_MAX = 32,
    SKILLS_MAX = 100,
    SKILL_START_BYTES = 9 * 1024,
};

static const char *const file_names[] = {"AGENTS.md", "CLAUDE.md", NULL};

struct found {
    struct strings quoted, others;
};

/* A folder's AGENTS.md, or else its CLAUDE.md, or NULL. `folder` is empty or ends in a slash. */
static char *instructions_in(const char *folder)
{
    for (const char *const *name = file_names; *name; name++) {
        scoped_text path = text_format("%s%s", folder, *name);
        scoped_fd file = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);

        if (file >= 0)
            return TAKE(path);
    }
    return NULL;
}

static void find_on_the_way(const char *below, struct strings *into)
{
    scoped_text way = text_format("%s%s", below, *below ? "/" : "");

    for (size_t length = 0; length <= strlen(way); length++) {
        scoped_text folder = length == 0 || way[length - 1] == '/' ? text_copy_part(way, length) : NULL;
        char *path = folder ? instructions_in(folder) : NULL;

        if (path)
            strings_add_owned(into, path);
    }
}

static bool note_other(void *context, const char *folder, const char *name, bool is_folder)
{
    struct found *found = context;
    scoped_text path = !is_folder && text_is_one_of(name, file_names) ? instructions_in(folder) : NULL;

    if (path && text_equal(path_name(path), name) && !strings_contain(&found->quoted, path) &&
        access(path, R_OK) == 0)
        strings_add_owned(&found->others, TAKE(path));
    return found->others.count < OTHERS_MAX;
}

static cJSON *skill_start(const char *path)
{
    scoped_fd file = regular_file_open(path, &(struct error){0});
    char bytes[SKILL_START_BYTES];
    const ssize_t length = file < 0 ? 0 : read(file, bytes, sizeof bytes);
    scoped_text text = utf8_repair(bytes, length > 0 ? (size_t)length : 0);
    cJSON *skill = cJSON_CreateObject();

    json_set_text(skill, "path", path);
    json_set_text(skill, "text", text);
    return skill;
}

/* Repositories link one of these folders to the other, so a skill counts once by its folder's name. */
static void add_skills(cJSON *into)
{
    cJSON *skills = cJSON_AddArrayToObject(into, "skills");
    scoped_strings names = {0};
    glob_t matches;

    if (glob("{.agents,.claude}/skills/*/SKILL.md", GLOB_BRACE, NULL, &matches) != 0)
        return;
    for (size_t i = 0; i < matches.gl_pathc; i++) {
        const char *name = strchr(matches.gl_pathv[i], '/');

        if (strings_contain(&names, name))
            continue;
        if (names.count == SKILLS_MAX) {
            json_set_flag(into, "has_more_skills", true);
            break;
        }
        strings_add(&names, name);
        cJSON_AddItemToArray(skills, skill_start(matches.gl_pathv[i]));
    }
    globfree(&matches);
}

int tool_instructions(const cJSON *arguments, struct error *err)
{
    scoped_text workspace = getcwd(NULL, 0);
    scoped_json lists = cJSON_CreateObject();
    struct found found = {0};

    if (!workspace)
        return error_set(err, errno, "find the workspace");

    const char *below = path_below(json_text_or(arguments, "path", ""), workspace);

    find_on_the_way(below ? below : "", &found.quoted);
    walk_nearest_first(note_other, &found);
    json_set_strings(lists, "quoted", &found.quoted);
    json_set_strings(lists, "others", &found.others);
    strings_free(&found.quoted);
    strings_free(&found.others);
    add_skills(lists);

    scoped_text line = json_print(lists);

    puts(line);
    return 0;
}
