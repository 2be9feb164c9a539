#include "supervisor/model/settings.h"

#include <errno.h>
#include <string.h>

#include "common/file.h"

enum {
    CERTIFICATES_BYTES_MAX = 4 * 1024 * 1024
};

static const char *variable(const char *name)
{
    const char *value = name ? getenv(name) : NULL;

    return value && *value ? value : NULL;
}

int model_settings_read(const char *text, struct model_settings *ret, struct error *err)
{
    scoped_json setup = NULL;
    scoped_buffer certificates = {0};

    if (json_parse(text, strlen(text), &setup, err) < 0)
        return error_result(err);

    const char *key = variable(json_text(setup, "key_variable"));
    const char *fault = json_text_or(setup, "fault", key ? NULL : json_text(setup, "fault_without_key"));

    if (fault)
        return error_say(err, EINVAL, "%s", fault);
    if (variable("SSL_CERT_FILE") && text_starts_with(json_text_or(setup, "base_url", ""), "https:") &&
        file_read(AT_FDCWD, variable("SSL_CERT_FILE"), CERTIFICATES_BYTES_MAX, &certificates, err) < 0)
        return error_wrap(err, "SSL_CERT_FILE");
    json_set_text(setup, "key", key);
    json_set_text(setup, "certificates", certificates.data);
    *ret = (struct model_settings){.provider = json_text(setup, "provider"),
                                   .model = json_text(json_get(setup, "settings"), "model"),
                                   .base_url = json_text(setup, "base_url")};
    ret->setup = TAKE(setup);
    return 0;
}

void model_settings_free(struct model_settings *settings)
{
    cJSON_Delete(settings->setup);
    *settings = (struct model_settings){0};
}
