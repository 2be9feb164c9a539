/* .netrc, where pip, uv, Go and conda look for logins. Each machine is a table, named //HOST as npm does. */
#include <errno.h>
#include <string.h>

#include "settings/formats/formats.h"

#define SPACE " \t\r\n"

/* NULL at the end of the text. The caller owns it. */
static char *take_word(const char **text)
{
    struct buffer word = {0};

    *text += strspn(*text, SPACE);
    if (!**text)
        return NULL;

    const bool is_quoted = **text == '"';

    for (*text += is_quoted; **text && !strchr(is_quoted ? "\"" : SPACE, **text); ++*text) {
        *text += is_quoted && **text == '\\' && (*text)[1];
        buffer_append(&word, *text, 1);
    }
    *text += **text == '"';
    return buffer_take(&word);
}

static int parse(const char *text, struct node *root, struct error *err)
{
    struct node *machine = NULL;

    while (*(text += strspn(text, SPACE))) {
        if (*text == '#') {
            text = strchrnul(text, '\n');
            continue;
        }

        scoped_text word = take_word(&text);
        scoped_text value = text_equal(word, "default") ? text_copy("") : take_word(&text);
        scoped_text name = text_format("//%s", value ? value : "");

        if (value && text_is_one_of(word, (const char *[]){"machine", "default", NULL})) {
            machine = node_add(root, NODE_TABLE, name, NULL);
            machine->is_left_out = !*value; /* A login for every host is one for no host of its own. */
        } else if (text_equal(word, "macdef")) {
            text = strstr(text, "\n\n") ? strstr(text, "\n\n") : "";
        } else if (value && machine &&
                   text_is_one_of(word, (const char *[]){"login", "user", "password", NULL})) {
            node_add(machine, NODE_BARE, word, value);
        } else if (!value || !text_is_one_of(word, (const char *[]){"account", "port", "protocol", NULL})) {
            return error_say(err, EINVAL, "it has a word that is not machine, login or password");
        }
    }
    return 0;
}

static void print(const struct node *root, struct buffer *into)
{
    FOREACH_KEPT(machine, root)
    {
        buffer_printf(into, "machine %s", machine->name + strlen("//"));
        FOREACH_KEPT(field, machine)
        {
            buffer_printf(into, " %s ", field->name);
            if (!*field->text || strpbrk(field->text, SPACE))
                print_quoted(field->text, into);
            else
                buffer_add(into, field->text);
        }
        buffer_add(into, "\n");
    }
}

const struct format netrc_format = {"netrc", parse, print};
