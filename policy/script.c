#include "policy/script.h"

#include <string.h>

#include "common/buffer.h"

enum {
    NESTING_MAX = 16
};

#define BLANKS " \t\r"
#define WORD_ENDS BLANKS "\n;&|()<>"
#define NAME_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_0123456789"

struct word {
    struct buffer text;
    bool quoted, expands;
};

struct here_document {
    char *delimiter;
    bool expands, strips_tabs;
};

struct splitter {
    struct script *script;
    const char *at;
    unsigned depth;
    struct here_document *pending; /* Their bodies follow the current line. */
    size_t pending_count;
};

static void read_commands(struct splitter *splitter, bool in_parentheses);
static void split_text(struct script *script, const char *text, unsigned depth);

/* ---- Words */

static void give_up(struct splitter *splitter)
{
    splitter->script->opaque = true;
    splitter->at += strlen(splitter->at);
}

static void expect_closer(struct splitter *splitter)
{
    if (*splitter->at)
        splitter->at++;
    else
        splitter->script->opaque = true;
}

/* After an opening parenthesis. */
static void read_nested(struct splitter *splitter)
{
    if (splitter->depth >= NESTING_MAX) {
        give_up(splitter);
        return;
    }
    splitter->script->opaque |= *splitter->at == '('; /* Arithmetic has a grammar of its own. */
    splitter->depth++;
    read_commands(splitter, true);
    splitter->depth--;
    expect_closer(splitter);
}

/* Copies up to `closer`, which a backslash can escape. */
static void read_escaped_until(struct splitter *splitter, char closer, const char *escapable,
                               struct buffer *into)
{
    for (; *splitter->at && *splitter->at != closer; splitter->at++) {
        splitter->at += splitter->at[0] == '\\' && splitter->at[1] && strchr(escapable, splitter->at[1]);
        buffer_append(into, splitter->at, 1);
    }
    expect_closer(splitter);
}

/* At a dollar sign or a backquote. */
static void read_expansion(struct splitter *splitter, struct word *word)
{
    const bool backquote = *splitter->at++ == '`';
    scoped_buffer inner = {0};

    word->expands = true;
    buffer_add(&word->text, "$");
    if (backquote) {
        read_escaped_until(splitter, '`', "`\\$", &inner);
        split_text(splitter->script, buffer_text(&inner), splitter->depth + 1);
    } else if (*splitter->at == '(') {
        splitter->at++;
        read_nested(splitter);
    } else if (*splitter->at == '{') {
        read_escaped_until(splitter, '}', "}\\", &inner);
        splitter->script->opaque |= strpbrk(buffer_text(&inner), "(`'\"$") != NULL;
    } else if (*splitter->at == '[') {
        splitter->script->opaque = true;
    }
}

static void read_double_quoted(struct splitter *splitter, struct word *word)
{
    while (*splitter->at && *splitter->at != '"') {
        const char *at = splitter->at;
        const bool escape = at[0] == '\\' && at[1] && strchr("$`\"\\\n", at[1]);

        if (*at == '$' || *at == '`') {
            read_expansion(splitter, word);
            continue;
        }
        buffer_append(&word->text, at + escape, !escape || at[1] != '\n');
        splitter->at += 1 + escape;
    }
    expect_closer(splitter);
}

static void read_word(struct splitter *splitter, struct word *word)
{
    while (*splitter->at && !strchr(WORD_ENDS, *splitter->at)) {
        const char *at = splitter->at++;

        if (at[0] == '\\' && at[1]) {
            word->quoted |= at[1] != '\n';
            buffer_append(&word->text, splitter->at++, at[1] != '\n');
        } else if (at[0] == '\'') {
            word->quoted = true;
            read_escaped_until(splitter, '\'', "", &word->text);
        } else if (at[0] == '"') {
            word->quoted = true;
            read_double_quoted(splitter, word);
        } else if (at[0] == '$' && at[1] == '\'') { /* Bash and dash end this in different places. */
            splitter->script->opaque = word->quoted = word->expands = true;
            splitter->at++;
            read_escaped_until(splitter, '\'', "'\\", &word->text);
        } else if (at[0] == '$' || at[0] == '`') {
            splitter->at = at;
            read_expansion(splitter, word);
        } else {
            word->expands |= strchr("*?", at[0]) || (strchr("[{", at[0]) && !strchr(WORD_ENDS "[}", at[1]));
            buffer_append(&word->text, at, 1);
        }
    }
}

/* ---- Redirections */

static void read_redirection(struct splitter *splitter)
{
    const bool here = text_starts_with(splitter->at, "<<") && splitter->at[2] != '<';
    const bool strips_tabs = here && splitter->at[2] == '-';
    struct word target = {0};

    splitter->at += strspn(splitter->at, "<>") + strips_tabs;
    splitter->at += *splitter->at == '&' || *splitter->at == '|';
    splitter->at += strspn(splitter->at, BLANKS);
    read_word(splitter, &target);
    if (here)
        *ARRAY_APPEND(splitter->pending, splitter->pending_count) =
            (struct here_document){buffer_take(&target.text), !target.quoted, strips_tabs};
    buffer_free(&target.text);
}

static void skip_here_document(struct splitter *splitter, const struct here_document *document)
{
    while (*splitter->at) {
        const char *start = splitter->at + (document->strips_tabs ? strspn(splitter->at, "\t") : 0);
        const char *end = strchrnul(start, '\n');
        scoped_text line = text_copy_part(start, (size_t)(end - start));

        splitter->at = *end ? end + 1 : end;
        if (text_equal(line, document->delimiter))
            return;
        if (document->expands && (strstr(line, "$(") || strchr(line, '`') || text_ends_with(line, "\\")))
            splitter->script->opaque = true;
    }
    splitter->script->opaque = true;
}

static void skip_here_documents(struct splitter *splitter)
{
    for (size_t i = 0; i < splitter->pending_count; i++) {
        skip_here_document(splitter, &splitter->pending[i]);
        free(splitter->pending[i].delimiter);
    }
    free(TAKE(splitter->pending));
    splitter->pending_count = 0;
}

/* ---- Commands */

/* `words` follow a shell's name. Returns how many of them it has read. */
static size_t follow_shell(struct splitter *splitter, char *const *words)
{
    char *const *at = words;
    bool has_script = false;

    for (; *at && strchr("-+", **at) && **at; at++) {
        has_script |= (*at)[1] != '-' && strchr(*at, 'c');
        at += (*at)[1] != '-' && strpbrk(*at, "oO") && at[1];
    }
    if (has_script && *at)
        split_text(splitter->script, *at++, splitter->depth + 1);
    else
        splitter->script->opaque = true;
    return (size_t)(at - words);
}

/* Whether a wrapper may be given a whole command line as one word, as in `flock FILE -c` or `env -S`. */
static bool may_take_a_line(const struct simple_command *command)
{
    static const char *const takers[] = {"flock",  "npx", "parallel", "runuser",
                                         "script", "su",  "watch",    NULL};
    bool takes = false, after_env = false;

    for (char **word = command->words.items; *word; word++) {
        takes |= after_env && **word == '-' && (strchr(*word, 'S') || text_starts_with(*word, "--s"));
        if (takes && strpbrk(*word, WORD_ENDS "\\"))
            return true;
        takes |= text_is_one_of(program_name(*word), takers);
        after_env |= text_equal(program_name(*word), "env");
    }
    return false;
}

/* Splits the scripts that a command such as `sh -c` or `eval` is given; `find` can have several. */
static void follow_interpreter(struct splitter *splitter, const struct simple_command *command)
{
    static const char *const shells[] = {"sh", "ash", "bash", "dash", "fish", "ksh", "mksh", "zsh", NULL};
    static const char *const opaque[] = {".", "alias", "source", "trap", NULL};
    const bool wraps = command_is_wrapper(command);
    const size_t count = command->words.count;
    char **words = command->words.items;

    splitter->script->opaque |= text_is_one_of(words[0], opaque) || (wraps && may_take_a_line(command));
    for (size_t i = 0; i < (wraps ? count : 1); i++) {
        if (text_equal(words[i], "eval")) {
            scoped_text text = strings_join(&(struct strings){words + i + 1, count - i - 1}, " ");

            split_text(splitter->script, text, splitter->depth + 1);
            i = count;
        } else if (text_is_one_of(program_name(words[i]), shells)) {
            i += follow_shell(splitter, words + i + 1);
        } else {
            continue;
        }
        splitter->script->opaque |= command->certain < count;
    }
}

static void end_command(struct splitter *splitter, struct simple_command *command)
{
    if (command->words.count > 0) {
        *ARRAY_APPEND(splitter->script->commands, splitter->script->count) = *command;
        follow_interpreter(splitter, command);
    }
    *command = (struct simple_command){0};
}

/* Whether a word where a command could start is not yet that command. `source` is the word as it was typed.
 */
static bool precedes_command(struct splitter *splitter, const struct word *word, const char *source)
{
    static const char *const reserved[] = {"!",  "{",  "}",    "if",    "then",  "elif", "else",
                                           "fi", "do", "done", "while", "until", "esac", NULL};
    static const char *const not_followed[] = {"case", "function", "coproc", "select", NULL};
    const char *after_name = source + strspn(source, NAME_LETTERS);

    if (after_name > source && (after_name[0] == '=' || text_starts_with(after_name, "+=")))
        return true;
    splitter->script->opaque |= !word->quoted && text_is_one_of(buffer_text(&word->text), not_followed);
    return !word->quoted && text_is_one_of(buffer_text(&word->text), reserved);
}

static void read_command_word(struct splitter *splitter, struct simple_command *command)
{
    const char *source = splitter->at;
    struct word word = {0};

    read_word(splitter, &word);

    const bool is_descriptor = (*splitter->at == '<' || *splitter->at == '>') &&
                               source + strspn(source, "0123456789") == splitter->at;

    if (command->words.count == 2 && text_equal(command->words.items[0], "for") &&
        text_equal(buffer_text(&word.text), "do")) /* It needs no semicolon here. */
        end_command(splitter, command);
    if (!is_descriptor && (command->words.count > 0 || !precedes_command(splitter, &word, source))) {
        command->certain += command->certain == command->words.count && !word.expands;
        strings_add_owned(&command->words, buffer_take(&word.text));
    }
    buffer_free(&word.text);
}

static void read_commands(struct splitter *splitter, bool in_parentheses)
{
    struct simple_command command = {0};

    while (*splitter->at && !(in_parentheses && *splitter->at == ')')) {
        const char *at = splitter->at;

        if (strchr(BLANKS, *at) || text_starts_with(at, "\\\n")) {
            splitter->script->opaque |= at[0] == '\r' && at[1] != '\n'; /* To a shell it is part of a word. */
            splitter->at += *at == '\\' ? 2 : 1;
        } else if (*at == '#') {
            splitter->at = strchrnul(at, '\n');
        } else if (strchr("<>", at[0]) && at[1] == '(') {
            splitter->at += 2;
            read_nested(splitter);
        } else if (text_starts_with(at, "&>")) { /* A redirection in bash, the end of a command in dash. */
            splitter->script->opaque = true;
            splitter->at++;
        } else if (strchr("<>", at[0])) {
            read_redirection(splitter);
        } else if (strchr(WORD_ENDS, *at)) {
            end_command(splitter, &command);
            splitter->at++;
            splitter->script->opaque |= *at == ')';
            if (*at == '(')
                read_nested(splitter);
            else if (*at == '\n')
                skip_here_documents(splitter);
        } else {
            read_command_word(splitter, &command);
        }
    }
    end_command(splitter, &command);
}

static void split_text(struct script *script, const char *text, unsigned depth)
{
    struct splitter splitter = {.script = script, .at = text, .depth = depth};

    if (depth > NESTING_MAX)
        give_up(&splitter);
    read_commands(&splitter, false);
    skip_here_documents(&splitter);
}

void script_split(const char *text, struct script *ret)
{
    *ret = (struct script){0};
    split_text(ret, text, 0);
}

const char *program_name(const char *word)
{
    const char *slash = strrchr(word, '/');

    return slash ? slash + 1 : word;
}

bool command_is_wrapper(const struct simple_command *command)
{
    static const char *const wrappers[] = {
        "builtin",  "busybox", "chroot",   "chrt",    "command",  "coproc", "doas",  "env",      "exec",
        "fakeroot", "find",    "flock",    "ionice",  "ltrace",   "nice",   "nohup", "npx",      "parallel",
        "runuser",  "script",  "setpriv",  "setsid",  "stdbuf",   "strace", "su",    "sudo",     "taskset",
        "time",     "timeout", "unbuffer", "unshare", "valgrind", "watch",  "xargs", "xvfb-run", NULL};

    return text_is_one_of(program_name(command->words.items[0]), wrappers);
}

void script_free(struct script *script)
{
    for (size_t i = 0; i < script->count; i++)
        strings_free(&script->commands[i].words);
    free(script->commands);
    *script = (struct script){0};
}
