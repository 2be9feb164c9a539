#include "state/ask_view.h"

#include <inttypes.h>
#include <string.h>

#include "common/buffer.h"

enum {
    SUBJECT_BYTES_MAX = 320, /* The longest host and its address fit. */
    BACKGROUND_BYTES_MAX = 2048,
};

static const char *const rights[] = {"hosts", "read", "write"};

static char *shorten(const char *text, size_t most)
{
    if (strnlen(text, most + 1) <= most)
        return text_copy(text);
    return text_format("%.*s...", (int)utf8_valid_length(text, most), text);
}

cJSON *view_shortened(const char *text)
{
    scoped_text start = text ? shorten(text, BACKGROUND_BYTES_MAX) : NULL;

    return start ? cJSON_CreateString(start) : NULL;
}

static bool is_kind(const cJSON *view, const char *kind)
{
    return text_equal(json_text(view, "kind"), kind);
}

static void add_endpoint(struct buffer *into, const cJSON *view)
{
    const char *host = json_text_or(view, "host", "");
    const bool is_ipv6 = strchr(host, ':');

    buffer_printf(into, "%s%s%s:%" PRId64, is_ipv6 ? "[" : "", host, is_ipv6 ? "]" : "",
                  json_integer(view, "port", 0));
}

static size_t count_changes(const cJSON *view, const char *change)
{
    const cJSON *ref;
    size_t count = 0;

    cJSON_ArrayForEach(ref, json_get(view, "refs"))
        count += text_equal(json_text(ref, "change"), change);
    return count;
}

/* The warnings come first, where no long remote or list of refs can push them out of sight. */
static void add_use(struct buffer *into, const cJSON *view)
{
    const char *use = json_text_or(view, "use", "");

    if (json_get(view, "refs"))
        buffer_printf(into, "%spush%s to ", count_changes(view, "forced") ? "FORCE-" : "",
                      count_changes(view, "deleted") ? " and DELETE" : "");
    else if (text_equal(use, "push"))
        buffer_add(into,
                   json_flag(view, "upload") ? "upload files to " : "see, for a push, the branches of ");
    else
        buffer_add(into, text_equal(use, "fetch")   ? "fetch from "
                         : text_equal(use, "login") ? "log in to "
                                                    : "sign a git object");
    buffer_add(into, json_text_or(view, "remote", ""));
}

char *view_subject(const cJSON *view)
{
    scoped_buffer subject = {0};

    if (is_kind(view, "network")) {
        add_endpoint(&subject, view);
        if (json_text(view, "address"))
            buffer_printf(&subject, " (private address %s)", json_text(view, "address"));
    } else if (is_kind(view, "command")) {
        buffer_add(&subject, json_text_or(view, "command", ""));
    } else if (is_kind(view, "quarantine")) {
        buffer_add(&subject, "the quarantined files");
    } else if (is_kind(view, "identity")) {
        add_use(&subject, view);
    }
    for (size_t i = 0; i < ARRAY_COUNT(rights); i++) {
        scoped_strings items = {0};

        json_get_strings(view, rights[i], &items);
        for (size_t k = 0; k < items.count; k++)
            buffer_printf(&subject, "%s%s%s%s", subject.length ? ", " : "", i ? rights[i] : "", i ? " " : "",
                          items.items[k]);
    }

    scoped_text start = shorten(buffer_text(&subject), SUBJECT_BYTES_MAX);

    return text_escape(start);
}

static void add_fact(struct buffer *into, const char *label, const char *text)
{
    scoped_text safe = text ? text_escape(text) : NULL;

    if (safe)
        buffer_printf(into, "  %-10s%s\n", label, safe);
}

/* Its later lines get a bar for a label, so that a script can't pass one off as a reviewer's. */
static void add_lines(struct buffer *into, const char *label, const char *text)
{
    scoped_text lines = text_copy(text);

    for (char *rest = lines, *line; (line = strsep(&rest, "\n")) && (rest || line[0]); label = "      |")
        add_fact(into, label, line);
}

static void add_question(struct buffer *into, const cJSON *view)
{
    if (is_kind(view, "network") || is_kind(view, "identity")) {
        scoped_text subject = view_subject(view);

        buffer_printf(into, "%s to %s?\n",
                      is_kind(view, "network") ? "Allow a connection" : "Use your identity", subject);
    } else if (is_kind(view, "quarantine")) {
        buffer_add(into, "Let these files out of quarantine? Tools on your machine will run them.\n");
    } else {
        buffer_add(into,
                   is_kind(view, "command") ? "Allow this command?\n" : "Give the sandbox more access?\n");
    }
}

char *view_describe(const cJSON *view)
{
    struct buffer text = {0};
    const cJSON *item;

    add_question(&text, view);
    for (size_t i = 0; i < ARRAY_COUNT(rights); i++)
        cJSON_ArrayForEach(item, json_get(view, rights[i]))
            add_fact(&text, i ? rights[i] : "host", cJSON_GetStringValue(item));
    if (is_kind(view, "permission"))
        add_fact(&text, "lasts", "for the rest of this session, even if allowed once");
    cJSON_ArrayForEach(item, json_get(view, "refs"))
        add_fact(&text, json_text_or(item, "change", ""), json_text(item, "name"));
    add_fact(&text, "what", json_text(view, "subject"));
    add_fact(&text, "program", json_text(view, "program"));
    add_lines(&text, "command", json_text(view, "command"));
    add_lines(&text, "changes", json_text(view, "diff"));
    if (!json_text(view, "call"))
        add_fact(&text, "command", "(unknown: the connection names no call)");
    add_fact(&text, "agent", json_text(view, "agent"));
    if (!text_equal(json_text(view, "environment"), "main"))
        add_fact(&text, "in", json_text(view, "workspace"));
    add_fact(&text, is_kind(view, "permission") ? "it says" : "rule", json_text(view, "reason"));
    cJSON_ArrayForEach(item, json_get(view, "reviews")) {
        const char *risk = json_text(item, "risk");
        scoped_text said = text_format("%s%s%s: %s", json_text_or(item, "verdict", ""), risk ? ", risk " : "",
                                       risk ? risk : "", json_text_or(item, "reason", ""));

        add_fact(&text, text_equal(json_text(item, "by"), "hook") ? "hook" : "guardian", said);
    }
    return buffer_take(&text);
}
