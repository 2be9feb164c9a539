#include "supervisor/approvals/prompt.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "common/clock.h"
#include "state/ask_view.h"
#include "supervisor/approvals/screen.h"
#include "supervisor/base/recorder.h"

enum {
    /* A question waits for the keyboard to be still, so that nobody answers what they have not seen... */
    QUIET_MS = 250,
    QUIET_AFTER_KEY_MS = 600,
    QUIET_AFTER_WITHDRAWAL_MS = 1000,
    QUIET_WAIT_MAX_MS = 3000, /* ...but a terminal that never stops sending can't hide it. */
    TICK_MS = 500,
    RELEASE_WAIT_MS = 1000,
    LINE_SIZE = 16,
    FRAME_ROWS = 5, /* The choices, the input and a margin. */
    KEY_INTERRUPT = 0x03,
    KEY_END_OF_FILE = 0x04,
    KEY_KILL = 0x15,
    KEY_ESCAPE = 0x1b,
    KEY_DELETE = 0x7f,
};

static const struct choice {
    const char *key, *word;
    const char *decision, *scope;
} choices[] = {
    {"y", "yes", "allow", "once"}, {"s", "session", "allow", "session"}, {"a", "always", "allow", "always"},
    {"n", "no", "deny", "once"},   {"d", "deny", "deny", "session"},     {"x", "never", "deny", "always"},
};

/* By the number of scopes that an allow may have. Quarantine takes only one. */
static const char *const choices_texts[] = {
    [1] = "  [y] let them in   [n] keep them in quarantine\n",
    [2] = "  allow:  [y] once   [s] this session\n"
          "  deny:   [n] once   [d] this session   [x] always\n",
    [3] = "  allow:  [y] once   [s] this session   [a] always\n"
          "  deny:   [n] once   [d] this session   [x] always\n",
};

struct question {
    cJSON *view;
    uint64_t deadline;
};

enum prompt_state {
    PROMPT_AWAY,     /* The terminal is the front end's. */
    PROMPT_CLAIMING, /* The front end has been asked to let go of it. */
    PROMPT_SETTLING, /* It is ours, and keys are thrown away. */
    PROMPT_ASKING,   /* The first question is on it. */
};

enum escape_state {
    ESCAPE_NONE,
    ESCAPE_BEGUN,
    ESCAPE_SEQUENCE,
    ESCAPE_STRING,
};

struct prompt {
    struct terminal_owner owner;
    struct approvals *approvals;
    struct map questions; /* By ask, oldest first. */
    struct timer *timer;
    enum prompt_state state;
    struct screen screen;
    struct signal_watch *continued;
    uint64_t settling_since;
    uint64_t deaf_until; /* Keys before this are meant for something else, and each puts it off. */
    bool answering, told_of_background;
    char line[LINE_SIZE];
    enum escape_state escape;
};

static void question_free(void *context)
{
    struct question *question = context;

    cJSON_Delete(question->view);
    free(question);
}

static const struct question *first_question(const struct prompt *prompt)
{
    return prompt->questions.first->value;
}

static int scope_count(const struct prompt *prompt)
{
    return cJSON_GetArraySize(json_get(first_question(prompt)->view, "scopes"));
}

/* ---- Drawing */

static void draw_input(struct prompt *prompt)
{
    const uint64_t deadline = first_question(prompt)->deadline, now = clock_steady_ms();
    scoped_buffer row = {0};

    buffer_printf(&row, "  %" PRIu64 " s left", deadline > now ? (deadline - now + 999) / 1000 : 0);
    if (prompt->questions.count > 1)
        buffer_printf(&row, ", %zu more waiting", prompt->questions.count - 1);
    if (now < prompt->deaf_until)
        buffer_add(&row, ". Stop typing for a moment, to answer.");
    else
        buffer_printf(&row, ". Type a letter, then Enter: %s", prompt->line);
    screen_last_row(&prompt->screen, row.data);
}

static void draw_text(struct screen *screen, const char *text)
{
    scoped_strings rows = {0};

    screen_wrap(screen, text, &rows);
    for (size_t i = 0; i < rows.count; i++)
        screen_row(screen, rows.items[i], false);
}

/* What does not fit is left out from the middle, so that the question can't be pushed off the screen. */
static void draw_question(struct prompt *prompt, bool whole)
{
    struct screen *screen = &prompt->screen;
    scoped_text facts = view_describe(first_question(prompt)->view);
    scoped_text text = text_format("postern: %s", facts);
    scoped_strings rows = {0};
    const size_t height = screen_size(screen).rows;
    const size_t room = height > 2 * FRAME_ROWS ? height - FRAME_ROWS : FRAME_ROWS;

    screen_wrap(screen, text, &rows);
    screen_erase(screen);

    const size_t left_out = whole || rows.count <= room ? 0 : rows.count - room + 1;

    for (size_t i = 0; i < rows.count; i++) {
        if (left_out && i == room / 2) {
            scoped_text note = text_format("  ... %zu lines are not shown: [v] shows all\n", left_out);

            draw_text(screen, note);
            i += left_out;
        }
        screen_row(screen, rows.items[i], i == 0);
    }
    if (whole)
        screen_keep(screen);
    draw_text(screen, choices_texts[scope_count(prompt)]);
    draw_input(prompt);
}

static void draw_outcome(struct prompt *prompt, const struct question *question, const struct answer *answer)
{
    static const char *const scopes[] = {
        [SCOPE_ONCE] = "once", [SCOPE_SESSION] = "for this session", [SCOPE_ALWAYS] = "always"};
    scoped_text subject = view_subject(question->view);
    scoped_text reason = text_escape(answer->reason);
    scoped_text text =
        answer->by == DECIDER_USER
            ? text_format("postern: %s %s: %s", ask_outcome_name(answer->outcome), scopes[answer->scope],
                          subject)
            : text_format("postern: %s (%s): %s", ask_outcome_name(answer->outcome), reason, subject);

    screen_erase(&prompt->screen);
    draw_text(&prompt->screen, text);
    screen_keep(&prompt->screen);
}

/* ---- Having the terminal */

/* Returns how long that is from now: an earlier, longer wait is never cut short. */
static uint64_t stay_deaf(struct prompt *prompt, uint64_t quiet_ms)
{
    const uint64_t now = clock_steady_ms();

    if (prompt->deaf_until < now + quiet_ms)
        prompt->deaf_until = now + quiet_ms;
    return prompt->deaf_until - now;
}

static void settle(struct prompt *prompt, uint64_t quiet_ms)
{
    prompt->state = PROMPT_SETTLING;
    prompt->settling_since = clock_steady_ms();
    timer_start(prompt->timer, stay_deaf(prompt, quiet_ms));
}

static void give_back(struct prompt *prompt)
{
    if (prompt->state == PROMPT_AWAY)
        return;
    prompt->state = PROMPT_AWAY;
    signal_watch_close(TAKE(prompt->continued));
    screen_close(&prompt->screen);
    if (prompt->owner.take_back)
        prompt->owner.take_back(prompt->owner.context);
}

static void give_up(struct prompt *prompt, const char *reason)
{
    while (prompt->questions.count > 0) {
        scoped_text ask = text_copy(prompt->questions.first->key);

        approvals_give_up(prompt->approvals, ask, reason);
    }
}

/* ---- Keys */

static void choose(struct prompt *prompt, const struct choice *choice)
{
    scoped_json words = answer_words(prompt->questions.first->key, choice->decision, choice->scope);

    /* If the answer does not stand, the line that replaces the question says what did. */
    prompt->answering = true;
    approvals_answer_through(prompt->approvals, "terminal", words, NULL, NULL);
    prompt->answering = false;
}

static void enter_line(struct prompt *prompt, const char *typed)
{
    scoped_text line = text_copy(typed);

    prompt->line[0] = '\0';
    if (strcasecmp(line, "v") == 0)
        draw_question(prompt, true);
    for (size_t i = 0; i < ARRAY_COUNT(choices); i++)
        if ((strcasecmp(line, choices[i].key) == 0 || strcasecmp(line, choices[i].word) == 0) &&
            (text_equal(choices[i].scope, "once") || scope_count(prompt) > 1))
            choose(prompt, &choices[i]);
}

/* Arrow keys, mouse reports and the terminal's replies to a sandbox's queries all hold letters. Typing
 * nothing for a tick ends a sequence too, so a lone Escape swallows no key. */
static bool is_in_escape(struct prompt *prompt, unsigned char key)
{
    const enum escape_state state = prompt->escape;

    if (key == KEY_ESCAPE)
        prompt->escape = ESCAPE_BEGUN;
    else if (state == ESCAPE_BEGUN)
        prompt->escape = key == '[' || key == 'O'      ? ESCAPE_SEQUENCE
                         : key && strchr("]P^_X", key) ? ESCAPE_STRING
                                                       : ESCAPE_NONE;
    else if ((state == ESCAPE_SEQUENCE && key >= '@') || (state == ESCAPE_STRING && key == '\a'))
        prompt->escape = ESCAPE_NONE;
    return key == KEY_ESCAPE || state != ESCAPE_NONE;
}

static void take_key(struct prompt *prompt, unsigned char key)
{
    const size_t length = strlen(prompt->line);

    if (is_in_escape(prompt, key))
        return;
    if (key == '\r' || key == '\n') {
        enter_line(prompt, prompt->line);
    } else if (key == KEY_INTERRUPT || key == KEY_END_OF_FILE) {
        enter_line(prompt, "n");
    } else if (key == KEY_KILL) {
        prompt->line[0] = '\0';
    } else if ((key == KEY_DELETE || key == '\b') && length > 0) {
        prompt->line[length - 1] = '\0';
    } else if (key >= ' ' && key != KEY_DELETE && length + 1 < sizeof prompt->line) {
        prompt->line[length] = key < KEY_DELETE ? (char)key : '?';
        prompt->line[length + 1] = '\0';
    }
}

static void on_terminal_ready(void *context, int events)
{
    struct prompt *prompt = context;
    unsigned char keys[256];

    if (events & UV_WRITABLE)
        screen_flush(&prompt->screen);
    if (!(events & UV_READABLE))
        return;

    const ssize_t count = read(prompt->screen.fd, keys, sizeof keys);

    if (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR)) {
        give_up(prompt, "the terminal has gone");
        return;
    }
    if (prompt->state == PROMPT_SETTLING || clock_steady_ms() < prompt->deaf_until) {
        stay_deaf(prompt, QUIET_AFTER_KEY_MS);
        return;
    }
    for (ssize_t i = 0; i < count && prompt->state == PROMPT_ASKING; i++)
        take_key(prompt, keys[i]);
    if (prompt->state == PROMPT_ASKING) {
        draw_input(prompt);
        timer_start(prompt->timer, TICK_MS);
    }
}

/* ---- Time */

/* While Postern was stopped, the shell had the screen and its modes, so the question starts over. */
static void on_continued(void *context, UNUSED int signal)
{
    struct prompt *prompt = context;

    give_back(prompt);
    timer_start(prompt->timer, 0);
}

void prompt_hear_of_release(struct prompt *prompt)
{
    if (prompt->state != PROMPT_CLAIMING)
        return;
    screen_take(&prompt->screen, on_terminal_ready, prompt);
    prompt->continued = signal_watch_new(uv_default_loop(), SIGCONT, on_continued, prompt);
    settle(prompt, QUIET_MS);
}

static void take_terminal(struct prompt *prompt)
{
    struct error err;
    const int result = screen_open(&prompt->screen, &err);

    if (result == -EBUSY) {
        if (!prompt->told_of_background)
            notice("an ask is waiting: use `fg`, or `postern approvals list`");
        prompt->told_of_background = true;
        timer_start(prompt->timer, TICK_MS);
    } else if (result < 0) {
        give_up(prompt, err.text);
    } else {
        prompt->state = PROMPT_CLAIMING;
        prompt->told_of_background = false;
        timer_start(prompt->timer, RELEASE_WAIT_MS);
        if (!prompt->owner.release || prompt->owner.release(prompt->owner.context))
            prompt_hear_of_release(prompt);
    }
}

static void on_time(void *context)
{
    struct prompt *prompt = context;
    const uint64_t now = clock_steady_ms();

    prompt->escape = ESCAPE_NONE;
    if (prompt->questions.count == 0)
        return;
    if (prompt->state == PROMPT_AWAY) {
        take_terminal(prompt);
    } else if (prompt->state == PROMPT_CLAIMING) {
        prompt_hear_of_release(prompt);
    } else if (prompt->state == PROMPT_SETTLING && now < prompt->deaf_until &&
               now - prompt->settling_since < QUIET_WAIT_MAX_MS) {
        timer_start(prompt->timer, prompt->deaf_until - now);
    } else if (prompt->state == PROMPT_SETTLING) {
        tcflush(prompt->screen.fd, TCIFLUSH);
        prompt->state = PROMPT_ASKING;
        prompt->line[0] = '\0';
        draw_question(prompt, false);
        timer_start(prompt->timer, TICK_MS);
    } else {
        if (prompt->screen.unsent.length == 0)
            draw_input(prompt);
        timer_start(prompt->timer, TICK_MS);
    }
}

void prompt_add(struct prompt *prompt, const cJSON *view, uint64_t deadline)
{
    struct question *question = NEW(struct question);

    *question = (struct question){json_copy(view), deadline};
    map_put(&prompt->questions, json_text(view, "ask"), question);
    if (prompt->questions.count == 1)
        timer_start(prompt->timer, 0);
}

void prompt_remove(struct prompt *prompt, const char *ask, const struct answer *answer)
{
    const bool on_screen = prompt->state == PROMPT_ASKING && strcmp(prompt->questions.first->key, ask) == 0;
    struct question *question = map_remove(&prompt->questions, ask);

    if (!question)
        return;
    if (on_screen) {
        draw_outcome(prompt, question, answer);
        /* Someone may be about to answer the one that has just gone. */
        settle(prompt, prompt->answering ? QUIET_MS : QUIET_AFTER_WITHDRAWAL_MS);
    }
    if (prompt->questions.count == 0) /* At once: the front end may be about to end, and to print. */
        give_back(prompt);
    question_free(question);
}

struct prompt *prompt_open(const struct terminal_owner *owner, struct approvals *approvals)
{
    struct prompt *prompt = NEW(struct prompt);

    prompt->owner = *owner;
    prompt->approvals = approvals;
    prompt->timer = timer_new(uv_default_loop(), on_time, prompt);
    return prompt;
}

void prompt_close(struct prompt *prompt)
{
    timer_close(prompt->timer);
    map_free(&prompt->questions, question_free);
    free(prompt);
}
