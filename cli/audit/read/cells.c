#include "cli/audit/read/cells.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <uniwidth.h>

#include "common/flags.h"

static bool coloured(void)
{
    static int known = -1;

    if (known < 0)
        known = wants_colour(STDOUT_FILENO);
    return known;
}

static int columns_of(const char *text, size_t length)
{
    return u8_width((const uint8_t *)text, length, "UTF-8");
}

char *cell_fitted(const char *text, int width)
{
    scoped_text safe = text_escape(text);
    const size_t length = strlen(safe);
    size_t end = 0;

    if (columns_of(safe, length) <= width)
        return TAKE(safe);
    for (int used = 0; end < length;) {
        const size_t size = utf8_decode(safe + end, length - end, NULL);

        used += columns_of(safe + end, size);
        if (used >= width)
            break;
        end += size;
    }
    return text_format("%.*s…", (int)end, safe);
}

void print_cell(const char *text, int width, enum tone tone)
{
    static const char *const colours[] = {[TONE_GOOD] = "32", [TONE_BAD] = "31", [TONE_DOUBTFUL] = "33"};
    scoped_text safe = text_escape(text);
    const int spare = abs(width) - columns_of(safe, strlen(safe)), padding = spare > 0 ? spare : 0;

    printf("%*s", width < 0 ? padding : 0, "");
    if (tone != TONE_PLAIN && coloured())
        printf("\033[%sm%s\033[m", colours[tone], safe);
    else
        fputs(safe, stdout);
    if (width != 0)
        printf("%*s  ", width > 0 ? padding : 0, "");
}

void print_heading(const char *text)
{
    scoped_text safe = text_escape(text);

    printf(coloured() ? "\033[1m%s\033[m\n" : "%s\n", safe);
}
