#include "cli/layers/build.h"

#include "cli/layers/flags.h"
#include "cli/layers/given.h"
#include "sandbox/plan.h"
#include "state/places.h"
#include "state/review.h"

static void add_file(const struct sources *sources, enum source_kind kind, const cJSON *pieces,
                     struct draft *draft)
{
    const struct source *source = &sources->files[kind];
    const struct buffer *bytes = &source->text.bytes;
    const struct layer layer = {source->name, source->text.trusted, place_home(),
                                sources->workspace ? sources->workspace : "/",
                                .is_system = kind == SOURCE_SYSTEM};

    if (pieces && kind == SOURCE_WORKSPACE)
        draft_add_pieces(draft, &layer, pieces);
    else if (!draft_add_text(draft, &layer, buffer_text(bytes), bytes->length) &&
             (kind == SOURCE_OPTION || kind == SOURCE_SYSTEM))
        diagnostics_add(&draft->diagnostics, DIAGNOSTIC_FAULT, source->name,
                        "the file is empty; write {} to add nothing");
}

void sources_build(const struct sources *sources, const cJSON *pieces, struct draft *draft,
                   char ret_hash[DIGEST_SIZE])
{
    scoped_buffer inputs = {0};

    /* limits.seconds also replaces the default of a tool call, so a longer one loosens. */
    draft->default_limits = (struct policy_limits){.seconds = FOREGROUND_SECONDS,
                                                   .processes = SANDBOX_DEFAULT_PROCESSES,
                                                   .tmp_mb = SANDBOX_DEFAULT_TMP_MB,
                                                   .undo_mb = DEFAULT_UNDO_MB};
    for (enum source_kind kind = 0; kind < SOURCE_COUNT; kind++) {
        const struct source_text *text = &sources->files[kind].text;

        if (!text->present)
            continue;
        add_file(sources, kind, pieces, draft);
        buffer_printf(&inputs, "%s %s\n", text->digest, text->trusted ? "trusted" : "untrusted");
    }
    flag_layer_add(sources->options, sources->here, draft, &inputs);
    draft_finish(draft);
    draft->policy->audit.given = policy_given(draft->policy);
    digest_hex(buffer_text(&inputs), inputs.length, ret_hash);
}
