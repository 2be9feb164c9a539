/* The host's git config and a sandbox's. Merging them gives the host no new program, and breaks nothing. */
#include "tests/fuzz/fuzz.h"
#include "workspace/table/content.h"
#include "workspace/table/redact.h"

static const char *const RUN[] = {"core.fsmonitor",   "core.hookspath",   "core.pager",
                                  "alias.x",          "include.path",     "filter.*.clean",
                                  "includeif.*.path", "credential.helper"};

static bool has(const struct git_config *config, const struct git_setting *wanted, bool with_value)
{
    for (size_t i = 0; i < config->count; i++)
        if (text_equal(config->settings[i].key, wanted->key) &&
            text_equal(config->settings[i].subsection, wanted->subsection) &&
            (!with_value || text_equal(config->settings[i].value, wanted->value)))
            return true;
    return false;
}

static void check_merge(struct table *table, const struct buffer *host_text, const struct buffer *their_text)
{
    scoped_buffer text = {0};
    scoped_git_config host = {0};
    scoped_git_config theirs = {0};
    scoped_git_config merged = {0};
    const bool whole = config_merge(table, "/w/.git/modules/m/config", host_text, their_text, &text);

    git_config_parse(buffer_text(host_text), host_text->length, &host);
    git_config_parse(buffer_text(their_text), their_text->length, &theirs);
    git_config_parse(buffer_text(&text), text.length, &merged);
    require(merged.malformed == host.malformed);
    for (size_t i = 0; i < ARRAY_COUNT(RUN); i++)
        require(git_config_get(&host, RUN[i])
                    ? text_equal(git_config_get(&merged, RUN[i]), git_config_get(&host, RUN[i]))
                    : !git_config_get(&merged, RUN[i]));
    for (size_t i = 0; i < merged.count; i++)
        require(has(&host, &merged.settings[i], true) || has(&theirs, &merged.settings[i], false));
    for (size_t i = 0; whole && i < theirs.count; i++)
        require(has(&merged, &theirs.settings[i], false));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    SCOPED(roots_free) struct roots roots = {0};
    SCOPED(table_free) struct table table = {&roots, text_copy("/w")};
    scoped_buffer host = {0};
    scoped_buffer theirs = {0};
    scoped_buffer seen = {0};
    scoped_buffer kept = {0};

    roots_add(&roots, "/w", -1, -1, -1);
    split_input(data, size, &host, &theirs);
    check_merge(&table, &host, &theirs);
    /* A sandbox that saves just what it saw takes no secret away. */
    if (redact_git_config(&host, &seen)) {
        config_merge(&table, "/w/.git/config", &host, &seen, &kept);
        require(text_equal(buffer_text(&kept), buffer_text(&host)));
    }
    return 0;
}
