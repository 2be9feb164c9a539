#include "streams/filter/escapes.h"
#include "tests/support/lab.h"

static char *filtered(const char *text, size_t length, size_t piece)
{
    struct escapes escapes = {0};
    scoped_buffer shown = {0};

    for (size_t at = 0; at < length; at += piece)
        escapes_filter(&escapes, text + at, length - at < piece ? length - at : piece, &shown);
    buffer_free(&escapes.sequence);
    return buffer_take(&shown);
}

static void expect(const char *text, const char *wanted)
{
    for (size_t piece = 1; piece <= strlen(text); piece++) {
        scoped_text shown = filtered(text, strlen(text), piece);
        scoped_text escaped = text_escape(text);

        cr_assert_str_eq(shown, wanted, "%s, in pieces of %zu", escaped, piece);
    }
}

Test(escapes, colours_screens_titles_links_and_pictures_pass)
{
    static const char *const texts[] = {"\033[1;38:2::1:2:3mred\033[m\r\n",
                                        "\033[?1049h\033[2J\033[5 q\033(B\0337\033M\033[6n\033[22;0t",
                                        "\033]0;t\xc3\xaftle\a",
                                        "\033]8;;https://example.com\033\\link\033]8;;\033\\",
                                        "\033]11;?\a",
                                        "\033Pq#0~~-\033\\",
                                        "\033P+q544e\033\\",
                                        "\033P$qm\033\\",
                                        "\xe2\x9d\x9d \xc2\xa0 \xf0\x9f\x90\x9d \xc3\x9d \a\b\t"};

    for (size_t i = 0; i < ARRAY_COUNT(texts); i++)
        expect(texts[i], texts[i]);
}

Test(escapes, the_clipboard_files_and_ways_through_tmux_do_not)
{
    static const char *const texts[] = {"\033]52;c;eA==\a",
                                        "\033]52;c;?\033\\",
                                        "\033]052;c;eA==\a",
                                        "\033]5\r2;c;eA==\a",
                                        "\033\177]52;c;eA==\a",
                                        "\302\23552;c;eA==\302\234",
                                        "\033]5522;type=read\033\\",
                                        "\033]1337;File=name=eA==:eA==\a",
                                        "\033]5113;ac=send\033\\",
                                        "\033_Gt=f;eA==\033\\",
                                        "\033Ptmux;\033\033]52;c;eA==\a",
                                        "\033P@kitty-cmd{}\033\\",
                                        "\033P1000p\033\\",
                                        "\033[5i",
                                        "\033[21t",
                                        "\033%@",
                                        "\005",
                                        "\033]9;7;program\a",
                                        "\033]0;\033]52;c;eA==\a",
                                        "\033\033]52;c;eA==\a"};

    for (size_t i = 0; i < ARRAY_COUNT(texts); i++) {
        scoped_text text = text_format("a%sb", texts[i]);

        expect(text, "ab");
    }
    expect("**\030B00", "**B00");
    expect("\x9d"
           "52;c;eA==",
           "52;c;eA==");
}

Test(escapes, dropping_one_sequence_never_makes_another)
{
    static const char *const parts[] = {"\033", "]",    "52;c;", "0;",   "\a",   "\\",    "P", "[",
                                        "\xc2", "\x9d", "\xe2",  "\030", "\n",   "5i",    "q", "\005",
                                        "\177", "_",    "m",     "\xf0", "\xc3", "\033[1"};
    unsigned seed = 1;

    for (int round = 0; round < 50000; round++) {
        scoped_buffer text = {0};

        for (int i = 0; i < 12; i++)
            buffer_add(&text, parts[rand_r(&seed) % ARRAY_COUNT(parts)]);

        scoped_text shown = filtered(text.data, text.length, text.length);
        scoped_text split = filtered(text.data, text.length, 1);

        if (strstr(shown, "\033]5") || strstr(shown, "\xc2\x9d") || strstr(shown, "\033_") ||
            strstr(shown, "\033[5i") || strcmp(shown, split) != 0)
            cr_assert_fail("%s gave %s", text_escape(text.data), text_escape(shown));
    }
}

Test(escapes, only_a_terminal_is_spared, .init = lab_enter, .fini = lab_leave)
{
    lab_write("show", "#!/bin/sh\nprintf '\\033[31mred\\033]5'; sleep 0.1; printf '2;c;eA==\\007end'\n");
    lab_expect("\033[31mredend", "script -qec 'postern run -- ./show </dev/null' /dev/null </dev/null");
    lab_expect("\033[31mred\033]52;c;eA==\aend", "script -qec ./show /dev/null </dev/null");
    lab_expect("\033[31mred\033]52;c;eA==\aend", "postern run -- ./show");
}
