/* A file of the user's settings, in each format. What is printed parses again, to the same text. */
#include "settings/formats/formats.h"
#include "tests/fuzz/fuzz.h"

static bool print_again(const struct format *format, const char *text, struct buffer *into)
{
    scoped_node root = {NODE_TABLE};

    if (format->parse(text, &root, &(struct error){0}) < 0)
        return false;
    format->print(&root, into);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct format *const exact[] = {&toml_format, &json_format};
    /* These have texts that they can read and not write, such as a name that begins with a quote. */
    static const struct format *const loose[] = {&npmrc_format,      &yarnrc_format,      &ini_format,
                                                 &properties_format, &assignments_format, &env_format,
                                                 &netrc_format,      &yaml_format,        &xml_format};
    scoped_text text = utf8_repair((const char *)data, size);

    for (size_t i = 0; i < ARRAY_COUNT(exact); i++) {
        scoped_buffer once = {0};
        scoped_buffer twice = {0};

        if (print_again(exact[i], text, &once))
            require(print_again(exact[i], buffer_text(&once), &twice) &&
                    text_equal(buffer_text(&once), buffer_text(&twice)));
    }
    for (size_t i = 0; i < ARRAY_COUNT(loose); i++) {
        scoped_buffer once = {0};

        print_again(loose[i], text, &once);
    }
    return 0;
}
