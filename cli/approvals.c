/* `postern approvals`: open asks and grants, from outside their sessions. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "cli/commands.h"
#include "cli/control.h"
#include "cli/policy/saved.h"
#include "common/clock.h"
#include "common/flags.h"
#include "common/status.h"
#include "state/ask_view.h"
#include "state/parked.h"
#include "state/places.h"

static const char help[] =
    "Usage: postern approvals list [--json]\n"
    "       postern approvals allow|deny ASK [--scope once|session|always] [--for TIME]\n"
    "       postern approvals grants [--json]\n"
    "       postern approvals revoke GRANT\n"
    "\n"
    "Answers the asks of your live and suspended sessions, and manages remembered answers.\n"
    "\n"
    "  list         the open asks\n"
    "  allow, deny  answer one: for the call that asked (once, the default), for its session,\n"
    "               or always in its workspace\n"
    "  --for TIME   the answer holds in its workspace, or with --scope in its session, for 90m, 2h, 7d...\n"
    "  grants       the saved answers, and those of live sessions\n"
    "  revoke       forget one, and close the connections that it allowed\n"
    "\n"
    "Exits with 1 if the ask has been settled already, or the grant does not exist.\n"
    "\n"
    "Examples\n"
    "  postern run --ask queue -- npm install      # in one terminal\n"
    "  postern approvals list                      # in another\n"
    "  postern approvals allow 3fa9c1d2-1 --scope session\n"
    "  postern approvals allow 3fa9c1d2-2 --for 2h\n"
    "  postern approvals revoke g5d41402abc4b\n";

/* Reads the flags, and the one word that `wanted` names, if any. */
static int read_arguments(const struct flag *flags, const char *wanted, int argc, char **argv,
                          struct strings *ret_words, struct error *err)
{
    const struct flag_syntax syntax = {.help = help, .flags = flags, .most_words = wanted ? 1 : 0};

    if (flags_parse(&syntax, argc, argv, ret_words, err) < 0)
        return error_result(err);
    return wanted && ret_words->count == 0 ? error_say(err, EINVAL, "name %s", wanted) : 0;
}

static cJSON *request_for(const char *action)
{
    cJSON *request = json_typed("request");

    json_set_text(request, "action", action);
    return request;
}

/* ---- Listings */

/* Appends what each live session has under `key`. Returns false if one could not be heard. */
static bool gather(const char *action, const char *key, cJSON *into)
{
    scoped_json request = request_for(action);
    scoped_strings sessions = {0};
    bool complete = true;

    control_sessions(&sessions);
    for (size_t i = 0; i < sessions.count; i++) {
        scoped_json reply = NULL;
        const cJSON *item;
        struct error err;

        if (control_request(sessions.items[i], request, &reply, &err) < 0 && err.code != ENOENT) {
            tell_user("%s", err.text);
            complete = false;
        }
        cJSON_ArrayForEach(item, json_get(reply, key))
            cJSON_AddItemToArray(into, json_copy(item));
    }
    return complete;
}

static void print_ask(const cJSON *ask)
{
    scoped_text id = text_escape(json_text_or(ask, "ask", ""));
    scoped_text session = text_escape(json_text_or(ask, "session", ""));
    scoped_text text = view_describe(ask);
    scoped_text workspace = text_escape(json_text_or(ask, "workspace", ""));
    int64_t expires;

    printf("%s  %s", id, text);
    if (text_equal(json_text(ask, "environment"), "main")) /* The description names any other's. */
        printf("  %-10s%s\n", "in", workspace);
    printf("  %-10s%s, ", "session", session);
    if (!timestamp_parse(json_text_or(ask, "expires", ""), &expires))
        printf("suspended\n");
    else
        printf("%" PRId64 " s left\n", (expires - clock_wall_ms() + 999) / 1000);
}

static void print_grant(const cJSON *grant)
{
    const char *place = json_text_or(grant, "session", json_text_or(grant, "workspace", ""));
    scoped_text line = text_format(
        "%-13s  %-5s  %-10s  %-8s  %s%s  (%s%s%s%s%s)", json_text_or(grant, "grant", ""),
        json_text_or(grant, "decision", ""), json_text_or(grant, "kind", ""), json_text_or(grant, "by", ""),
        json_text_or(grant, "subject", ""), json_flag(grant, "private") ? ", private" : "",
        json_text_or(grant, "scope", ""), place[0] ? " " : "", place,
        json_text(grant, "expires") ? ", until " : "", json_text_or(grant, "expires", ""));
    scoped_text safe = text_escape(line);

    puts(safe);
}

static int collect_asks(cJSON *into, bool *ret_complete, struct error *err)
{
    scoped_strings sessions = {0};

    *ret_complete = gather("list", "asks", into);
    if (sessions_list(&sessions, err) < 0)
        return error_result(err);
    for (size_t i = 0; i < sessions.count; i++)
        parked_list(sessions.items[i], into);
    return 0;
}

static int collect_grants(cJSON *into, bool *ret_complete, struct error *err)
{
    SCOPED(grants_free) struct grants saved = {0};

    if (saved_grants_list(&saved, err) < 0)
        return error_result(err);
    MAP_FOREACH(entry, &saved.by_id)
        cJSON_AddItemToArray(into, grant_to_json(entry->value));
    *ret_complete = gather("grants", "grants", into);
    return 0;
}

struct listing {
    int (*collect)(cJSON *into, bool *ret_complete, struct error *err);
    void (*print)(const cJSON *item);
    const char *if_empty;
};

static int run_listing(const struct listing *listing, int argc, char **argv)
{
    bool as_json = false, complete = false;
    const struct flag flags[] = {{"--json", .on = &as_json}, {0}};
    scoped_json items = cJSON_CreateArray();
    scoped_strings words = {0};
    const cJSON *item;
    struct error err;

    if (read_arguments(flags, NULL, argc, argv, &words, &err) < 0)
        return command_fail(EXIT_USAGE, &err);
    if (listing->collect(items, &complete, &err) < 0)
        return command_fail(EXIT_NO, &err);
    cJSON_ArrayForEach(item, items) {
        scoped_text line = as_json ? json_print(item) : NULL;

        if (line)
            puts(line);
        else
            listing->print(item);
    }
    if (!as_json && !items->child && complete)
        tell_user("%s", listing->if_empty);
    return complete ? 0 : EXIT_NO;
}

static int command_list(int argc, char **argv)
{
    return run_listing(&(struct listing){collect_asks, print_ask, "no ask is open"}, argc, argv);
}

static int command_grants(int argc, char **argv)
{
    return run_listing(&(struct listing){collect_grants, print_grant, "there are no grants"}, argc, argv);
}

/* ---- Changes */

/* Sends the request to each live session, until one knows what it names. Fails with -ENOENT if none does. */
static int offer(const cJSON *request, struct error *err)
{
    scoped_strings sessions = {0};
    int result = -ENOENT;

    control_sessions(&sessions);
    for (size_t i = 0; i < sessions.count; i++) {
        scoped_json reply = NULL;
        struct error refusal;
        const int one = control_request(sessions.items[i], request, &reply, &refusal);

        if (one != -ENOENT && (result = one) < 0)
            *err = refusal;
        if (one != -ENOENT && one != -ETIMEDOUT)
            break;
    }
    return result;
}

static int answer_parked(const char *ask, const struct answer *answer, struct error *err)
{
    scoped_strings sessions = {0};
    int result = sessions_list(&sessions, err) < 0 ? error_result(err) : -ENOENT;

    for (size_t i = sessions.count; i > 0 && result == -ENOENT; i--) {
        result = parked_answer(sessions.items[i - 1], ask, answer, err);
        if (result == 0)
            tell_user("the answer is stored; to carry on: postern resume %s", sessions.items[i - 1]);
    }
    return result;
}

static int command_answer(int argc, char **argv)
{
    const char *decision = argv[0], *scope = NULL, *lifetime = NULL;
    const struct flag flags[] = {{"--scope", .value = &scope}, {"--for", .value = &lifetime}, {0}};
    uint64_t seconds = 0;
    scoped_json request = request_for("answer");
    scoped_strings words = {0};
    struct answer answer;
    struct error err;

    if (read_arguments(flags, "an ask; `postern approvals list` shows them", argc, argv, &words, &err) < 0 ||
        (lifetime && lifetime_parse(lifetime, &seconds, &err) < 0))
        return command_fail(EXIT_USAGE, &err);
    json_set_text(request, "ask", words.items[0]);
    json_set_text(request, "decision", decision);
    json_set_text(request, "scope", scope ? scope : lifetime ? "always" : "once");
    if (lifetime)
        json_set_integer(request, "seconds", (int64_t)seconds);
    if (answer_from_words(request, &answer, &err) < 0)
        return command_fail(EXIT_USAGE, &err);
    if (lifetime && answer.scope == SCOPE_ONCE) {
        tell_user("--for needs the scope session or always, since once makes no grant");
        return EXIT_USAGE;
    }

    /* Parked ones first: a session that resumes takes the file, and from then on answers to the old id. The
     * second look is for a session that was suspended in between. */
    int result = answer_parked(words.items[0], &answer, &err);

    if (result == -ENOENT)
        result = offer(request, &err);
    if (result == -ENOENT)
        result = answer_parked(words.items[0], &answer, &err);
    if (result == -ENOENT)
        tell_user("the ask %s is not open: it has been settled, or never existed; nothing changed",
                  words.items[0]);
    else if (result < 0)
        tell_user("%s", err.text);
    return result < 0 && result != -EINPROGRESS ? EXIT_NO : 0;
}

static int command_revoke(int argc, char **argv)
{
    scoped_json request = request_for("revoke");
    scoped_strings words = {0};
    struct error err, unheard;

    if (read_arguments(NULL, "a grant; `postern approvals grants` shows them", argc, argv, &words, &err) < 0)
        return command_fail(EXIT_USAGE, &err);
    json_set_text(request, "grant", words.items[0]);

    int result = saved_grant_revoke(words.items[0], &err);

    if (result == 0) /* No session has it now, but asking makes each look, and cut, without delay. */
        offer(request, &unheard);
    else if (result == -ENOENT)
        result = offer(request, &err);
    if (result == -ENOENT)
        tell_user("there is no grant %s; `postern approvals grants` shows them", words.items[0]);
    else if (result < 0)
        tell_user("%s", err.text);
    return result < 0 ? EXIT_NO : 0;
}

int command_approvals(int argc, char **argv)
{
    static const struct command commands[] = {
        {"list", command_list},     {"allow", command_answer},  {"deny", command_answer},
        {"grants", command_grants}, {"revoke", command_revoke}, {0},
    };

    return command_dispatch(commands, "postern approvals", help, argc, argv);
}
