/* What passes between postern-settings and those who start it. */
#include <sys/stat.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/helper.h"
#include "common/message.h"
#include "settings/settings.h"

void settings_job_carry(struct carrier *carrier, void *any)
{
    struct settings_job *job = any;
    char **const texts[] = {&job->workspace, &job->home, &job->inner_home, &job->preset};

    for (size_t i = 0; i < ARRAY_COUNT(texts); i++)
        carry_text(carrier, texts[i]);
    carry_strings(carrier, &job->writable);
    CARRY(carrier, job->is_locked);
}

void settings_carry(struct carrier *carrier, void *any)
{
    struct settings *settings = any;
    struct strings *const lists[] = {&settings->files_read, &settings->variables_read, &settings->variables,
                                     &settings->warnings, &settings->agent_folders};
    char **const texts[] = {&settings->logins, &settings->git_ignore, &settings->git_attributes};

    CARRY(carrier, settings->digest);
    for (size_t i = 0; i < ARRAY_COUNT(lists); i++)
        carry_strings(carrier, lists[i]);
    for (size_t i = 0; i < ARRAY_COUNT(texts); i++)
        carry_text(carrier, texts[i]);
    carry_buffer(carrier, &settings->home_files);
    CARRY_EACH(carrier, mount, settings->mounts, settings->mount_count) {
        CARRY(carrier, mount->kind);
        carry_text(carrier, &mount->source);
        carry_text(carrier, &mount->target);
    }
}

void settings_digest(struct settings_job *job, const struct settings *settings, char ret[DIGEST_SIZE])
{
    struct carrier all = {0};
    struct stat file;

    settings_job_carry(&all, job);
    for (size_t i = 0; i < settings->files_read.count; i++)
        if (stat(settings->files_read.items[i], &file) == 0)
            buffer_append(&all.bytes, (uint64_t[]){i, file.st_ino, file.st_ctim.tv_sec, file.st_ctim.tv_nsec},
                          sizeof(uint64_t[4]));
    for (char **variable = environ; *variable; variable++)
        for (size_t i = 0; i < settings->variables_read.count; i++)
            if (**variable == *settings->variables_read.items[i] &&
                text_starts_with(*variable, settings->variables_read.items[i]))
                carry_text(&all, variable);
    digest_hex(all.bytes.data, all.bytes.length, ret);
    buffer_free(&all.bytes);
}

int settings_ask(struct settings_job *job, cJSON *request, struct error *err)
{
    const struct helper_spec spec = {(const char *const[]){SETTINGS_PROGRAM, NULL},
                                     (const char *const[]){"", NULL}};
    scoped_json body = request;
    scoped_fd packed = carry_pack(settings_job_carry, job, SETTINGS_BYTES_MAX, err);
    scoped_fd helper = packed < 0 ? packed : helper_start(&spec, NULL, err);

    return helper < 0 || message_send(helper, body, &packed, 1, err) < 0 ? error_result(err)
                                                                         : fd_take(&helper);
}
