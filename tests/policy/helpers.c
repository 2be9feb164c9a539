#include "tests/policy/helpers.h"

void *keep(void *allocated)
{
    static void **kept;
    static size_t count;

    *ARRAY_APPEND(kept, count) = allocated;
    return allocated;
}

struct host host_of(const char *text)
{
    struct host host;
    struct error err;

    cr_assert_eq(host_parse(text, strlen(text), &host, &err), 0, "%s: %s", text, err.text);
    return host;
}

const struct policy *policy_of(const char *text)
{
    struct policy *policy = NULL;
    struct error err;

    cr_assert_eq(policy_from_text(text, &policy, &err), 0, "%s\n%s", err.text, text);
    return keep(policy);
}

struct draft *draft_of(const char *user, const char *repo)
{
    return draft_under(NULL, user, repo);
}

struct draft *draft_under(const char *system, const char *user, const char *repo)
{
    struct draft *draft = keep(NEW(struct draft));

    draft_init(draft);
    draft->default_limits.processes = 4096;
    if (system)
        draft_add_text(draft, &(struct layer){"system", true, "/home/me", "/src/app", true}, system,
                       strlen(system));
    if (user)
        draft_add_text(draft, &(struct layer){"user", true, "/home/me", "/src/app"}, user, strlen(user));
    if (repo)
        draft_add_text(draft, &(struct layer){"repo", false, "/home/me", "/src/app"}, repo, strlen(repo));
    draft_finish(draft);
    return draft;
}

const char *diagnostics_text(const struct draft *draft, enum diagnostic_level level)
{
    struct buffer text = {0};

    for (size_t i = 0; i < draft->diagnostics.count; i++)
        if (draft->diagnostics.items[i].level == level)
            buffer_printf(&text, "%s: %s\n", draft->diagnostics.items[i].place,
                          draft->diagnostics.items[i].text);
    return keep(buffer_take(&text));
}

const char *add_grant(struct grants *grants, enum grant_kind kind, bool allow, const char *subject)
{
    struct grant *grant;
    struct error err;

    cr_assert_eq(grant_new(&(struct grant_spec){kind, .allow = allow, .subject = subject}, &grant, &err), 0);
    grants_add(grants, grant);
    return keep(text_copy(grant->id));
}

const char *summary_of(struct decision decision)
{
    if (!decision.reason[0])
        cr_assert_fail("a decision without a reason");
    return keep(text_format("%s %s", verdict_name(decision.verdict), decided_by_name(decision.by)));
}

const char *decide(const struct policy *policy, const struct grants *grants, const char *endpoint)
{
    struct host host;
    struct error err;
    uint16_t port;

    cr_assert_eq(endpoint_parse(endpoint, strlen(endpoint), 443, &host, &port, &err), 0, "%s", endpoint);
    return summary_of(decide_host(policy, grants, &host, port));
}
