#include "common/text.h"
#include "frontend/tools/output.h"
#include "tests/support/lab.h"

Test(output, any_bytes_give_bounded_valid_text)
{
    static const char *const pieces[] = {"a", "\n", "\u00e9", "\u20ac", "\U0001F600", "\xff", "\xe2\x82"};
    unsigned seed = 7;

    for (int round = 0; round < 200; round++) {
        const size_t kinds = round % 2 ? ARRAY_COUNT(pieces) : 5, wanted = (size_t)rand_r(&seed) % 100000;
        struct output output = {0};
        scoped_buffer all = {0};
        scoped_buffer shown = {0};

        while (all.length < wanted)
            buffer_add(&all, pieces[(size_t)rand_r(&seed) % kinds]);
        for (size_t at = 0, step; at < all.length; at += step) {
            step = 1 + (size_t)rand_r(&seed) % (all.length - at);
            output_add(&output, all.data + at, step);
        }
        output_take(&output, &shown);
        cr_assert_leq(shown.length, OUTPUT_MAX);
        cr_assert_eq(utf8_valid_length(buffer_text(&shown), shown.length), shown.length);
        if (kinds == 5 && all.length <= OUTPUT_MAX)
            cr_assert_str_eq(buffer_text(&shown), buffer_text(&all));
        if (kinds == 5 && all.length > OUTPUT_MAX) {
            const char *mark = strstr(shown.data, "\n["), *tail = strstr(mark, "]\n") + 2;
            const size_t head = (size_t)(mark - shown.data);

            cr_assert(memcmp(shown.data, all.data, head) == 0 && text_ends_with(all.data, tail));
            cr_assert_eq(head + strtoul(mark + 2, NULL, 10) + strlen(tail), all.length);
        }
    }
}
