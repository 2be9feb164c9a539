/* A batch's task file. No name that it passes may lead out of the results. */
#include <string.h>

#include "batch/parts.h"
#include "batch/tasks.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    scoped_json tasks = NULL;
    scoped_strings unused = {0};
    scoped_strings parts = {0};
    const cJSON *task;

    if (tasks_parse((const char *)data, size, &tasks, &unused, &(struct error){0}) < 0)
        return 0;
    cJSON_ArrayForEach(task, tasks) {
        const char *name = json_text(task, "name");

        if (!*name || *name == '.' || strchr(name, '/'))
            abort();
        (void)task_local_path(task);
    }
    parts_make(tasks, &parts);
    return 0;
}
