#include "cli/layers/own_files.h"

#include <fnmatch.h>
#include <string.h>

#include "common/file.h"

/* Errs towards yes: any pattern that could name the path or one of its folders counts. */
static bool may_be_named(const char *relative, const struct strings *patterns)
{
    for (size_t i = 0; i < patterns->count; i++) {
        const char *pattern = patterns->items[i] + (text_starts_with(patterns->items[i], "./") ? 2 : 0);
        scoped_text loose = text_format("*%s*", pattern + strspn(pattern, "*/"));

        if (fnmatch(loose, relative, 0) == 0)
            return true;
    }
    return false;
}

static void protect(struct policy *policy, const char *relative)
{
    struct buffer pattern = {0};

    buffer_add(&pattern, "./");
    for (; *relative; relative++)
        buffer_printf(&pattern, "%s%c", strchr("*?[\\", *relative) ? "\\" : "", *relative);
    strings_add(&policy->files.policies, pattern.data);
    strings_add_owned(&policy->files.protect, buffer_take(&pattern));
}

void own_files_protect(const struct sources *sources, struct policy_result *result)
{
    for (enum source_kind kind = 0; kind < SOURCE_COUNT; kind++) {
        const struct source *source = &sources->files[kind];

        if (!source->path || !path_is_within(source->path, sources->workspace))
            continue;

        const char *relative = source->path + strlen(sources->workspace) + 1;
        const bool is_guarded = kind == SOURCE_WORKSPACE || source->text.present;

        if (kind != SOURCE_WORKSPACE &&
            is_guarded) /* The workspace's own is in the table of protected files. */
            protect(result->policy, relative);
        result->placements[kind] = is_guarded && !may_be_named(relative, &result->policy->files.unprotect)
                                       ? PLACED_PROTECTED
                                       : PLACED_WRITABLE;
    }
}
