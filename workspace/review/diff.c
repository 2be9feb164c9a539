#include "workspace/review/diff.h"

#include <errno.h>
#include <string.h>

#include "common/text.h"
#include "workspace/files/content.h"
#include "workspace/git/library.h"

enum {
    SHOWN_BYTES_MAX = 64 * 1024 * 1024
};

static bool is_plain(unsigned char byte)
{
    return byte > ' ' && byte < 0x7f && byte != '"' && byte != '\\';
}

/* Quoted as git and patch read it, so a name can't pass for more of the diff. */
static char *label(const char *prefix, const char *path)
{
    scoped_buffer text = {0};
    bool needs_quotes = false;

    for (const unsigned char *byte = (const unsigned char *)path; *byte; byte++) {
        needs_quotes |= !is_plain(*byte);
        if (is_plain(*byte) || *byte == ' ')
            buffer_append(&text, byte, 1);
        else
            buffer_printf(&text, "\\%03o", *byte);
    }
    return text_format(needs_quotes ? "\"%s%s\"" : "%s%s", prefix, buffer_text(&text));
}

static unsigned shown_mode(mode_t mode)
{
    return S_ISLNK(mode) ? S_IFLNK : mode & (S_IFMT | ACCESSPERMS);
}

static void print_heading(const struct file_diff *diff, const char *a, const char *b,
                          const struct diff_style *style)
{
    const unsigned before = shown_mode(diff->before_mode), after = shown_mode(diff->after_mode);
    scoped_text from = diff->from ? label("", diff->from) : NULL;
    scoped_text to = diff->from ? label("", diff->path) : NULL;

    fprintf(style->output, style->colour ? "\033[1mdiff --git %s %s\033[m\n" : "diff --git %s %s\n", a, b);
    if (!before)
        fprintf(style->output, "new file mode %o\n", after);
    else if (!after)
        fprintf(style->output, "deleted file mode %o\n", before);
    else if (before != after)
        fprintf(style->output, "old mode %o\nnew mode %o\n", before, after);
    else if (S_ISLNK(after) && !from) /* No other line says that it is a link. */
        fprintf(style->output, "index 0000000..0000000 %o\n", after);
    if (from)
        fprintf(style->output, "similarity index 100%%\nrename from %s\nrename to %s\n", from, to);
}

/* Off a terminal, text in another encoding and CRLF stay as they are, so that the diff still applies. */
static bool is_harmless(const char *line, size_t length)
{
    if (length > 0 && line[length - 1] == '\r')
        length--;
    for (size_t i = 0; i < length; i++) {
        const unsigned char byte = (unsigned char)line[i];
        const bool is_c1 = byte == 0xc2 && i + 1 < length && ((unsigned char)line[i + 1] & 0xe0) == 0x80;

        if (is_c1 || byte == 0x7f || (byte < ' ' && byte != '\t' && byte != '\f'))
            return false;
    }
    return true;
}

static const char *colour_of(char first)
{
    return first == '+' ? "\033[32m" : first == '-' ? "\033[31m" : first == '@' ? "\033[36m" : "";
}

static void print_line(const char *mark, const char *line, size_t length, struct diff_style *style)
{
    if (style->raw || (!style->on_terminal && is_harmless(line, length))) {
        (void)fputs(mark, style->output);
        (void)fwrite(line, 1, length, style->output);
        (void)putc('\n', style->output);
        return;
    }

    scoped_text whole = memchr(line, '\0', length) ? utf8_repair(line, length) : text_copy_part(line, length);
    scoped_text shown = text_escape_lines(whole);

    style->escaped_lines += !style->on_terminal;
    fprintf(style->output, "%s%s%s%s\n", style->colour ? colour_of(*mark) : "", mark, shown,
            style->colour ? "\033[m" : "");
}

struct hunks {
    struct diff_style *style;
    const char *from, *to;
    bool has_names;
};

static int print_hunk_heading(UNUSED const git_diff_delta *delta, const git_diff_hunk *hunk, void *context)
{
    struct hunks *hunks = context;
    const char *end = strstr(hunk->header + 2, "@@"); /* The name of a function may follow. */

    if (!hunks->has_names) {
        print_line("--- ", hunks->from, strlen(hunks->from), hunks->style);
        print_line("+++ ", hunks->to, strlen(hunks->to), hunks->style);
    }
    hunks->has_names = true;
    print_line("@@", hunk->header + 2, end ? (size_t)(end - hunk->header) : 0, hunks->style);
    return 0;
}

static int print_hunk_line(UNUSED const git_diff_delta *delta, UNUSED const git_diff_hunk *hunk,
                           const git_diff_line *line, void *context)
{
    const struct hunks *hunks = context;
    const bool has_end = line->content_len > 0 && line->content[line->content_len - 1] == '\n';

    if (strchr(" +-", line->origin))
        print_line((char[]){line->origin, '\0'}, line->content, line->content_len - has_end, hunks->style);
    else
        (void)fputs("\\ No newline at end of file\n", hunks->style->output);
    return 0;
}

static bool is_binary(const struct buffer *text)
{
    return memchr(buffer_text(text), '\0', text->length);
}

static int print_file(const struct file_diff *diff, struct diff_style *style, struct error *err)
{
    const git_diff_options options = {
        .version = GIT_DIFF_OPTIONS_VERSION, .flags = GIT_DIFF_FORCE_TEXT, .context_lines = 3};
    scoped_text a = label("a/", diff->from ? diff->from : diff->path);
    scoped_text b = label("b/", diff->path);
    struct hunks hunks = {style, diff->before_mode ? a : "/dev/null", diff->after_mode ? b : "/dev/null"};
    scoped_buffer before = {0};
    scoped_buffer after = {0};
    int result = diff->before_mode && !diff->from ? content_read(diff->before, SHOWN_BYTES_MAX, &before) : 0;

    if (result == 0 && diff->after_mode && !diff->from)
        result = content_read(diff->after, SHOWN_BYTES_MAX, &after);
    if (result < 0 && result != -EFBIG)
        return error_say(err, -result, "%s",
                         result == -ENOENT ? "it has changed since, or was too large to keep"
                                           : strerror(-result));
    print_heading(diff, a, b, style);
    if (result == 0 && before.length == after.length &&
        memcmp(buffer_text(&before), buffer_text(&after), after.length) == 0)
        return 0;
    if (result < 0 || (!style->raw && (is_binary(&before) || is_binary(&after)))) {
        fprintf(style->output, "%s %s and %s differ\n", result < 0 ? "Files" : "Binary files", hunks.from,
                hunks.to);
        style->unshown_files++;
        style->escaped_lines += result == 0 && !style->on_terminal;
        return 0;
    }
    if (libgit2_load(err) < 0)
        return error_result(err);
    return libgit2.git_diff_buffers(buffer_text(&before), before.length, NULL, buffer_text(&after),
                                    after.length, NULL, &options, NULL, NULL, print_hunk_heading,
                                    print_hunk_line, &hunks) < 0
               ? error_say(err, EIO, "libgit2 could not compare the two")
               : 0;
}

/* Git writes a change of type as a removal and an addition. */
int diff_print(const struct file_diff *diff, struct diff_style *style, struct error *err)
{
    struct file_diff removal = *diff, addition = *diff;

    addition.before_mode = removal.before_mode =
        S_ISREG(diff->before_mode) || S_ISLNK(diff->before_mode) ? diff->before_mode : 0;
    addition.after_mode = S_ISREG(diff->after_mode) || S_ISLNK(diff->after_mode) ? diff->after_mode : 0;
    removal.after_mode = 0;
    if (removal.before_mode && (removal.before_mode ^ addition.after_mode) & S_IFMT) {
        if (print_file(&removal, style, err) < 0)
            return error_result(err);
        addition.before_mode = 0;
    }
    return addition.after_mode ? print_file(&addition, style, err) : 0;
}
