/* An undo journal. Wherever a crash cuts a sound one short, it still opens, with the entries that it had. */
#include "tests/fuzz/fuzz.h"
#include "workspace/store/journal_file.h"

static bool parse(struct journal_file *journal, const uint8_t *data, size_t size)
{
    journal->name = text_copy("journal");
    return journal_file_parse(journal, text_copy_part((const char *)data, size), &(struct error){0}) == 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    SCOPED(journal_file_free) struct journal_file whole = {0};

    if (!parse(&whole, data, size))
        return 0;
    for (size_t length = 0; length < size; length += 1 + size / 8) {
        SCOPED(journal_file_free) struct journal_file torn = {0};

        require(parse(&torn, data, length) && torn.entry_count <= whole.entry_count);
        require(torn.ended <= whole.ended && torn.committed <= whole.committed);
        for (size_t i = 0; i < torn.entry_count; i++)
            require(text_equal(torn.entries[i].path, whole.entries[i].path) &&
                    torn.entries[i].before.mode == whole.entries[i].before.mode &&
                    stamp_has_same_bytes(&torn.entries[i].before, &whole.entries[i].before));
    }
    return 0;
}
