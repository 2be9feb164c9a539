/* A file of settings. Git's read the same once printed, and no secret is left after redaction. */
#include "tests/fuzz/fuzz.h"
#include "workspace/table/redact.h"

static void check_printing(const struct buffer *text)
{
    scoped_git_config config = {0};
    scoped_git_config again = {0};
    scoped_buffer printed = {0};
    size_t stray = 0; /* Settings before the first heading, which are not printed. */

    git_config_parse(buffer_text(text), text->length, &config);
    for (size_t i = 0; i < config.count; i++) {
        const struct git_setting *setting = &config.settings[i];

        require(setting->start < setting->end && setting->end <= text->length);
        stray += strrchr(setting->key, '.') == setting->key;
        git_setting_print(&printed, setting, setting->value, i ? setting - 1 : NULL);
    }
    git_config_parse(buffer_text(&printed), printed.length, &again);
    require(!again.malformed && stray + again.count == config.count);
    for (size_t i = 0; i < again.count; i++) {
        const struct git_setting *a = &config.settings[stray + i], *b = &again.settings[i];

        require(text_equal(a->key, b->key) && text_equal(a->subsection, b->subsection) &&
                text_equal(a->value, b->value));
    }
}

static void check_redaction(bool (*redact)(const struct buffer *, struct buffer *), const struct buffer *text)
{
    scoped_buffer once = {0};
    scoped_buffer twice = {0};

    require(!redact(text, &once) || !redact(&once, &twice));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    scoped_buffer text = {0};

    buffer_append(&text, data, size);
    check_printing(&text);
    check_redaction(redact_git_config, &text);
    check_redaction(redact_package_settings, &text);
    return 0;
}
