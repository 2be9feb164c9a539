/* `postern batch render`: checks what a cluster would refuse only later, and prints the manifest. */
#include <errno.h>
#include <regex.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "batch/child.h"
#include "batch/commands.h"
#include "batch/manifest.h"
#include "batch/parts.h"
#include "batch/tasks.h"
#include "common/embed.h"
#include "common/file.h"
#include "common/status.h"
#include "state/places.h"

EMBED_TEXT(help, "batch/render_help.txt");

#define OBJECT_NAME "^[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?$"
#define JOB_NAME "^[a-z0-9]([-a-z0-9]{0,50}[a-z0-9])?$"
#define SIZE "^[0-9]+(\\.[0-9]+)?[MGT]i?$"
#define PATH_BELOW "^[^./][^/]*(/[^./][^/]*)*/?$"

static bool matches(const char *text, const char *pattern)
{
    regex_t compiled;

    if (regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB) != 0)
        return false;

    const bool found = regexec(&compiled, text, 0, NULL, 0) == 0;

    regfree(&compiled);
    return found;
}

static int check_flags(const struct job_spec *spec, const struct settings *settings, struct error *err)
{
    const struct {
        const char *flag, *value, *pattern, *wanted;
    } rows[] = {
        {"--image", spec->image, "^[[:graph:]]+$", "the name of an image"},
        {"--volume", spec->volume, OBJECT_NAME, "a claim's name, of small letters, digits, - and ."},
        {"--secret", spec->secret, OBJECT_NAME, "a Secret's name, of small letters, digits, - and ."},
        {"--name", spec->name, JOB_NAME, "up to 52 small letters, digits and -"},
        {"--cpu", spec->cpu, "^[0-9]+(\\.[0-9]+|m)?$", "a number such as 2, 0.5 or 500m"},
        {"--memory", spec->memory, SIZE, "a size such as 512Mi or 4Gi"},
        {"--disk", spec->disk, SIZE, "a size such as 512Mi or 4Gi"},
        {"--seccomp", spec->seccomp, PATH_BELOW, "a path below the nodes' seccomp folder, or unconfined"},
        {"-o", settings->folder, PATH_BELOW, "a path below the volume's top"},
    };

    if (!spec->image || !spec->volume)
        return error_say(err, EINVAL,
                         "name the pods' image with --image, and a claim for the results with --volume");
    for (size_t i = 0; i < ARRAY_COUNT(rows); i++)
        if (rows[i].value && !matches(rows[i].value, rows[i].pattern))
            return error_say(err, EINVAL, "%s takes %s, not \"%s\"", rows[i].flag, rows[i].wanted,
                             rows[i].value);
    return 0;
}

static int add_policy(struct job_spec *spec, const char *path, bool must_exist, struct error *err)
{
    scoped_buffer text = {0};
    const int result = file_read(AT_FDCWD, path, PART_BYTES_MAX, &text, err);

    if (result == -ENOENT && !must_exist)
        return 0;
    if (result == -EFBIG || part_size(buffer_text(&text)) > PART_BYTES_MAX)
        return error_say(err, EFBIG,
                         "%s is past the %d KiB that a ConfigMap takes; put it in the image, as "
                         "/etc/postern/policy.json",
                         path, PART_BYTES_MAX / 1024);
    if (result < 0)
        return result;
    strings_add(&spec->policies, buffer_text(&text));
    return 0;
}

/* No workspace's file applies: each task brings its own. */
static int check_policy(const struct settings *settings, struct error *err)
{
    scoped_text no_project = libexec_path("");
    scoped_strings arguments = {0};
    struct sink errors = {STDERR_FILENO, SIZE_MAX};

    strings_add(&arguments, "policy");
    strings_add(&arguments, "check");
    strings_add_owned(&arguments, text_format("-C=%s", no_project));
    strings_add_all(&arguments, &settings->shared);
    settings_add_for_clone(settings, &arguments);
    if (settings->policy_file)
        strings_add_owned(&arguments, text_format("--policy=%s", settings->policy_file));

    const int status = child_run(&(struct child){&arguments, NULL, &errors, &errors}, err);

    return status > 0 ? error_say(err, EINVAL, "nothing was rendered, since the policy has a fault") : status;
}

static int gather_policies(struct job_spec *spec, const struct settings *settings, struct error *err)
{
    scoped_text users = path_join(place_config(), "policy.json");

    if (add_policy(spec, "/etc/postern/policy.json", false, err) < 0 ||
        add_policy(spec, users, false, err) < 0 ||
        (settings->policy_file && add_policy(spec, settings->policy_file, true, err) < 0))
        return error_result(err);
    return check_policy(settings, err);
}

static void remark_on_paths(const cJSON *tasks)
{
    const cJSON *task;

    cJSON_ArrayForEach(task, tasks)
        if (task_local_path(task)) {
            tell_user("pods look for a path such as %s in their image or, if it is relative, in the volume",
                      task_local_path(task));
            return;
        }
}

static void print_list(const cJSON *objects)
{
    const cJSON *object;

    puts("{\"apiVersion\":\"v1\",\"kind\":\"List\",\"items\":[");
    cJSON_ArrayForEach(object, objects) {
        scoped_text line = json_print(object);

        printf("%s%s\n", line, object->next ? "," : "");
    }
    puts("]}");
}

static void spec_free(struct job_spec *spec)
{
    strings_free(&spec->policies);
}

int batch_render(int argc, char **argv)
{
    SCOPED(spec_free)
    struct job_spec spec = {.cpu = "1", .memory = "2Gi", .disk = "10Gi", .seccomp = "postern.json"};
    const struct flag flags[] = {
        {"--image", .value = &spec.image},
        {"--volume", .value = &spec.volume},
        {"--name", .value = &spec.name},
        {"--secret", .value = &spec.secret},
        {"--cpu", .value = &spec.cpu},
        {"--memory", .value = &spec.memory},
        {"--disk", .value = &spec.disk},
        {"--seccomp", .value = &spec.seccomp},
        {0},
    };
    scoped_settings settings = {0};
    scoped_json tasks = NULL;
    struct error err;

    if (settings_parse(help, flags, argc, argv, &settings, &err) < 0 ||
        check_flags(&spec, &settings, &err) < 0 || tasks_load(settings.tasks, &tasks, &err) < 0 ||
        gather_policies(&spec, &settings, &err) < 0)
        return command_fail(EXIT_USAGE, &err);
    remark_on_paths(tasks);

    scoped_json objects = manifest_make(&spec, &settings, tasks);

    print_list(objects);
    return 0;
}
