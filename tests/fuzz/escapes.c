/* However the input is split, the same comes out, and never a way to the clipboard. */
#include "streams/filter/escapes.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static struct buffer filtered(const char *bytes, size_t size, size_t piece)
{
    struct escapes escapes = {0};
    struct buffer shown = {0};

    for (size_t at = 0; at < size; at += piece)
        escapes_filter(&escapes, bytes + at, size - at < piece ? size - at : piece, &shown);
    buffer_free(&escapes.sequence);
    return shown;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    scoped_buffer whole = filtered((const char *)data, size, size),
                  split = filtered((const char *)data, size, 1);

    if (whole.length != split.length || memcmp(buffer_text(&whole), buffer_text(&split), whole.length) != 0 ||
        memmem(buffer_text(&whole), whole.length, "\033]52", 4) ||
        memmem(buffer_text(&whole), whole.length, "\xc2\x9d", 2))
        abort();
    return 0;
}
