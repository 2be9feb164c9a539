#include "identity/object.h"

#include <string.h>

#include "common/text.h"

enum {
    TITLE_MAX = 200
};

/* Moves past the next line if it is the header `name`. */
static bool take_header(const char **at, const char *name)
{
    const char *end = strchr(*at, '\n');

    if (!end || !text_starts_with(*at, name))
        return false;
    *at = end + 1;
    return true;
}

static bool take_id(const char **at, const char *name)
{
    if (!text_starts_with(*at, name))
        return false;

    const char *id = *at + strlen(name);
    const size_t digits = strspn(id, "0123456789abcdef");

    return (digits == 40 || digits == 64) && id[digits] == '\n' && take_header(at, name);
}

static bool is_commit(const char *at)
{
    if (!take_id(&at, "tree "))
        return false;
    while (take_id(&at, "parent "))
        continue;
    return take_header(&at, "author ") && take_header(&at, "committer ");
}

static bool is_tag(const char *at)
{
    return take_id(&at, "object ") && take_header(&at, "type ") && take_header(&at, "tag ") &&
           take_header(&at, "tagger ");
}

char *object_subject(const char *bytes, size_t length)
{
    scoped_text text = text_copy_part(bytes, length);
    const char *gap = strlen(text) == length ? strstr(text, "\n\n") : NULL;

    if (!gap || !(is_commit(text) || is_tag(text)))
        return NULL;

    const char *title = is_tag(text) ? strstr(text, "\ntag ") + strlen("\ntag ") : gap + 2;
    const size_t title_length = strcspn(title, "\n");

    return text_format("%s: %.*s", is_tag(text) ? "tag" : "commit",
                       title_length < TITLE_MAX ? (int)title_length : TITLE_MAX, title);
}
