#include "cli/audit/check/lines.h"
#include "tests/support/lab.h"

Test(lines, hashes_agree_with_the_library_at_every_length_and_in_any_order)
{
    static char bytes[1024];
    static struct hashed_line lines[700];
    uint32_t state = 1;

    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (char)((state = state * 1664525 + 1013904223) >> 24);
    for (size_t count = 0; count <= ARRAY_COUNT(lines); count += count < 35 ? 1 : 133) {
        for (size_t i = 0; i < count; i++)
            lines[i] = (struct hashed_line){bytes + i % 300, (i * 191 + count) % ARRAY_COUNT(lines)};
        lines_hash(lines, count);
        for (size_t i = 0; i < count; i++) {
            char expected[DIGEST_SIZE];

            digest_hex(lines[i].text, lines[i].length, expected);
            if (!text_equal(lines[i].hash, expected))
                cr_assert_fail("line %zu of %zu, with %zu bytes", i, count, lines[i].length);
        }
    }
}
