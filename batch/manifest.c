#include "batch/manifest.h"

#include <string.h>

#include "batch/parts.h"
#include "common/buffer.h"
#include "common/digest.h"
#include "common/embed.h"

EMBED_TEXT(job_template, "batch/job.json");

enum {
    PODS_AT_ONCE = 10
};

/* Where each policy file appears in a pod. */
static const struct {
    const char *key, *path;
} layers[] = {
    {"policy-1.json", "/etc/postern/policy.json"},
    {"policy-2.json", "/etc/postern/user/postern/policy.json"},
    {"policy-3.json", "/etc/postern/last-policy.json"},
};

/* Follows keys and indexes, as in "spec.containers.0", through the template. */
static cJSON *at(cJSON *value, const char *path)
{
    scoped_text steps = text_copy(path);
    uint64_t index;

    for (char *rest, *step = strtok_r(steps, ".", &rest); step; step = strtok_r(NULL, ".", &rest))
        value = text_to_number(step, INT32_MAX, &index) ? cJSON_GetArrayItem(value, (int)index)
                                                        : json_get(value, step);
    return must_have(value);
}

/* Kubernetes would put a variable, such as the model's key, in the place of $(NAME). */
static void add_argument(cJSON *container, const char *flag, const char *value)
{
    scoped_buffer word = {0};

    buffer_add(&word, flag);
    for (; *value; value++)
        buffer_append(&word, *value == '$' ? "$$" : value, *value == '$' ? 2 : 1);
    cJSON_AddItemToArray(at(container, "args"), cJSON_CreateString(buffer_text(&word)));
}

static void add_arguments(cJSON *container, const struct strings *values)
{
    for (size_t i = 0; i < values->count; i++)
        add_argument(container, "", values->items[i]);
}

static void set_arguments(cJSON *container, const struct job_spec *spec, const struct settings *settings)
{
    add_argument(container, settings->folder ? "-o=/results/" : "-o=/results",
                 settings->folder ? settings->folder : "");
    add_arguments(container, &settings->shared);
    add_arguments(container, &settings->for_agent);
    add_arguments(container, &settings->for_clone);
    if (settings->retries_failed)
        add_argument(container, "--retry-failed", "");
    if (spec->policies.count == ARRAY_COUNT(layers))
        add_argument(container, "--policy=", layers[ARRAY_COUNT(layers) - 1].path);
}

static void set_container(cJSON *container, const struct job_spec *spec)
{
    cJSON *limits = at(container, "resources.limits"), *secret = at(container, "envFrom.0.secretRef");
    cJSON *seccomp = at(container, "securityContext.seccompProfile");

    json_set_text(container, "image", spec->image);
    json_set_text(limits, "cpu", spec->cpu);
    json_set_text(limits, "memory", spec->memory);
    json_set_text(limits, "ephemeral-storage", spec->disk);
    json_set(at(container, "resources"), "requests", json_copy(limits));
    json_set_text(secret, "name", spec->secret);
    json_set_flag(secret, "optional", !spec->secret);
    if (text_equal(spec->seccomp, "unconfined"))
        json_set_text(seccomp, "type", "Unconfined");
    else
        json_set_text(seccomp, "localhostProfile", spec->seccomp);
}

static void mount_policy(cJSON *container, size_t layer)
{
    cJSON *mount = cJSON_CreateObject();

    json_set_text(mount, "name", "batch");
    json_set_text(mount, "mountPath", layers[layer].path);
    json_set_text(mount, "subPath", layers[layer].key);
    json_set_flag(mount, "readOnly", true);
    cJSON_AddItemToArray(at(container, "volumeMounts"), mount);
}

static void add_file(cJSON *objects, const char *key, const char *text)
{
    cJSON *map = cJSON_CreateObject();

    json_set_text(map, "apiVersion", "v1");
    json_set_text(map, "kind", "ConfigMap");
    json_set_flag(map, "immutable", true);
    json_set_text(cJSON_AddObjectToObject(map, "data"), key, text);
    cJSON_AddItemToArray(objects, map);
}

static void set_name(cJSON *object, const char *name, const char *job_name)
{
    cJSON *metadata = cJSON_AddObjectToObject(object, "metadata");

    json_set_text(metadata, "name", name);

    cJSON *labels = cJSON_AddObjectToObject(metadata, "labels");

    json_set_text(labels, "app.kubernetes.io/name", "postern");
    json_set_text(labels, "app.kubernetes.io/instance", job_name);
}

/* None of these objects can be changed, so other content gets other names. */
static void name_objects(cJSON *objects, cJSON *job, const char *chosen_name)
{
    cJSON *sources = at(job, "spec.template.spec.volumes.1.projected.sources");
    scoped_text content = json_print(objects);
    char digest[DIGEST_SIZE];

    digest_hex(content, strlen(content), digest);

    scoped_text job_name = chosen_name ? text_copy(chosen_name) : text_format("postern-%.10s", digest);
    scoped_text prefix = chosen_name ? text_format("%s-%.10s", job_name, digest) : text_copy(job_name);
    size_t count = 0;

    for (cJSON *map = objects->child; map != job; map = map->next) {
        scoped_text name = text_format("%s-%zu", prefix, count++);
        cJSON *source = cJSON_CreateObject();

        set_name(map, name, job_name);
        json_set_text(cJSON_AddObjectToObject(source, "configMap"), "name", name);
        cJSON_AddItemToArray(sources, source);
    }
    set_name(job, job_name, job_name);
}

cJSON *manifest_make(const struct job_spec *spec, const struct settings *settings, const cJSON *tasks)
{
    cJSON *objects = cJSON_CreateArray(), *job = NULL;
    scoped_strings parts = {0};

    (void)json_parse(job_template, strlen(job_template), &job, &(struct error){0});

    cJSON *pod = at(job, "spec.template.spec"), *container = at(pod, "containers.0");

    json_set_integer(at(job, "spec"), "completions", cJSON_GetArraySize(tasks));
    json_set_integer(at(job, "spec"), "parallelism", settings->jobs ? (int64_t)settings->jobs : PODS_AT_ONCE);
    json_set_text(at(pod, "volumes.0.persistentVolumeClaim"), "claimName", spec->volume);
    set_container(container, spec);
    set_arguments(container, spec, settings);
    for (size_t layer = 0; layer < spec->policies.count && layer < ARRAY_COUNT(layers); layer++) {
        add_file(objects, layers[layer].key, spec->policies.items[layer]);
        mount_policy(container, layer);
    }
    parts_make(tasks, &parts);
    for (size_t i = 0; i < parts.count; i++) {
        scoped_text key = part_name(i);

        add_file(objects, key, parts.items[i]);
    }
    cJSON_AddItemToArray(objects, job);
    name_objects(objects, job, spec->name);
    return objects;
}
