#include "workspace/git/config.h"

#include <ctype.h>
#include <fcntl.h>
#include <string.h>

#include "workspace/files/content.h"

enum {
    SECTION_LENGTH_MAX = 256,
    SUBSECTION_LENGTH_MAX = 4096,
};

struct reader {
    const char *start, *next, *end;
    struct buffer subsection;
};

/* As in git, CRLF is one line end, and so is the end of the text. */
static int take(struct reader *reader)
{
    if (reader->next == reader->end)
        return '\n';
    if (reader->end - reader->next >= 2 && memcmp(reader->next, "\r\n", 2) == 0)
        reader->next++;
    return (unsigned char)*reader->next++;
}

static bool is_blank(int c)
{
    return c == ' ' || c == '\t' || c == '\r';
}

static bool is_name_character(int c)
{
    return c < 0x80 && (isalnum(c) || c == '-');
}

static void add_character(struct buffer *text, int c)
{
    buffer_append(text, &(char){(char)c}, 1);
}

static void skip_line(struct reader *reader)
{
    while (take(reader) != '\n')
        continue;
}

static bool read_subsection(struct reader *reader)
{
    for (int c = take(reader); c != '"'; c = take(reader)) {
        if (c == '\\')
            c = take(reader);
        if (c == '\n' || reader->subsection.length == SUBSECTION_LENGTH_MAX)
            return false;
        add_character(&reader->subsection, c);
    }
    return take(reader) == ']';
}

static bool read_section(struct reader *reader, struct buffer *section)
{
    int c = take(reader);

    buffer_truncate(section, 0);
    buffer_truncate(&reader->subsection, 0);
    for (; is_name_character(c) && section->length < SECTION_LENGTH_MAX; c = take(reader))
        add_character(section, tolower(c));
    if (c == ']')
        return section->length > 0;
    buffer_add(section, ".*");
    if (c == '.') { /* The old spelling, [section.subsection]. */
        while ((c = take(reader)) == '.' || is_name_character(c))
            add_character(&reader->subsection, tolower(c));
        if (c == ']' || reader->subsection.length > SUBSECTION_LENGTH_MAX)
            return reader->subsection.length <= SUBSECTION_LENGTH_MAX;
        add_character(&reader->subsection, '.');
    }
    if (!is_blank(c))
        return false;
    while (is_blank(c))
        c = take(reader);
    return c == '"' && read_subsection(reader);
}

static bool read_escape(struct reader *reader, struct buffer *value)
{
    static const char letters[] = "ntb\\\"", meanings[] = "\n\t\b\\\"";
    const int c = take(reader);
    const char *letter = memchr(letters, c, sizeof letters - 1);

    if (letter)
        add_character(value, meanings[letter - letters]);
    return letter || c == '\n';
}

static bool read_value(struct reader *reader, struct buffer *value)
{
    bool quoted = false;
    size_t kept = 0; /* Blanks at the end are dropped. */

    for (int c = take(reader); c != '\n'; c = take(reader)) {
        if (!quoted && (c == '#' || c == ';')) {
            skip_line(reader);
            break;
        }
        if (!quoted && is_blank(c)) {
            if (value->length > 0)
                add_character(value, ' ');
            continue;
        }
        if (c == '"')
            quoted = !quoted;
        else if (c != '\\')
            add_character(value, c);
        else if (!read_escape(reader, value))
            return false;
        kept = value->length;
    }
    buffer_truncate(value, kept);
    return !quoted;
}

static bool read_setting(struct reader *reader, int c, const char *section, struct git_config *config)
{
    scoped_buffer key = {0};
    scoped_buffer value = {0};
    const size_t start = (size_t)(reader->next - 1 - reader->start);

    buffer_printf(&key, "%s.", section);
    for (; is_name_character(c); c = take(reader))
        add_character(&key, tolower(c));
    while (is_blank(c))
        c = take(reader);
    if (c != '\n' && (c != '=' || !read_value(reader, &value)))
        return false;
    *ARRAY_APPEND(config->settings, config->count) =
        (struct git_setting){buffer_take(&key), text_copy(c == '\n' ? "true" : buffer_text(&value)),
                             config->subsections.items[config->subsections.count - 1], start,
                             (size_t)(reader->next - reader->start)};
    return true;
}

void git_config_parse(const char *text, size_t length, struct git_config *ret)
{
    struct reader reader = {text, text, text + length};
    scoped_buffer section = {0};

    /* Git's own reading of a NUL depends on where it stands. */
    *ret = (struct git_config){NEW(struct git_setting), .malformed = memchr(text, '\0', length) != NULL};
    strings_add(&ret->subsections, "");
    if (length >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0)
        reader.next += 3;
    while (reader.next < reader.end && !ret->malformed) {
        const int c = take(&reader);

        if (c == '#' || c == ';')
            skip_line(&reader);
        else if (c == '[')
            ret->malformed = !read_section(&reader, &section);
        else if (c != '\n' && !is_blank(c))
            ret->malformed = !is_name_character(c) || !read_setting(&reader, c, buffer_text(&section), ret);
        if (c == '[')
            strings_add(&ret->subsections, buffer_text(&reader.subsection));
    }
    buffer_free(&reader.subsection);
}

int git_config_read(const char *path, struct git_config *ret)
{
    scoped_buffer text = {0};
    const int result = content_read_at(AT_FDCWD, path, GIT_CONFIG_BYTES_MAX, &text);

    git_config_parse(buffer_text(&text), result < 0 ? 0 : text.length, ret);
    return result;
}

const char *git_config_get(const struct git_config *config, const char *key)
{
    for (size_t i = config->count; i > 0; i--) {
        if (text_equal(config->settings[i - 1].key, key))
            return config->settings[i - 1].value;
    }
    return NULL;
}

void git_config_free(struct git_config *config)
{
    for (size_t i = 0; i < config->count; i++) {
        free(config->settings[i].key);
        free(config->settings[i].value);
    }
    free(config->settings);
    strings_free(&config->subsections);
    *config = (struct git_config){0};
}

static void add_quoted(struct buffer *into, const char *text)
{
    buffer_add(into, "\"");
    for (; *text; text++) {
        if (strchr("\"\\\n", *text))
            buffer_add(into, "\\");
        add_character(into, *text == '\n' ? 'n' : *text);
    }
    buffer_add(into, "\"");
}

void git_setting_print(struct buffer *into, const struct git_setting *setting, const char *value,
                       const struct git_setting *previous)
{
    const char *name = strrchr(setting->key, '.') + 1;

    if (name == setting->key + 1) /* Before the first heading it sets nothing, and no heading can say so. */
        return;
    if (!previous || strncmp(previous->key, setting->key, (size_t)(name - setting->key)) != 0 ||
        previous->subsection != setting->subsection) {
        buffer_printf(into, "[%.*s", (int)strcspn(setting->key, "."), setting->key);
        if (strstr(setting->key, ".*.")) {
            buffer_add(into, " ");
            add_quoted(into, setting->subsection);
        }
        buffer_add(into, "]\n");
    }
    buffer_printf(into, "\t%s = ", name);
    if (*value && !strpbrk(value, " \t\r\n\"\\#;"))
        buffer_add(into, value);
    else
        add_quoted(into, value);
    buffer_add(into, "\n");
}

char *git_pointer_parse(const struct buffer *text, const char *prefix)
{
    size_t length = text->length;

    if (!text_starts_with(buffer_text(text), prefix) || strlen(buffer_text(text)) != length)
        return NULL;
    while (length > strlen(prefix) && strchr("\r\n", text->data[length - 1]))
        length--;
    return text_copy_part(buffer_text(text) + strlen(prefix), length - strlen(prefix));
}
