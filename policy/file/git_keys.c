/* The keys of the `git` section: where the user's keys and logins may be used without an ask. */
#include <ctype.h>
#include <string.h>

#include "policy/file/reader.h"

static bool expect_glob(struct reader *reader, const cJSON *value)
{
    if (!expect_text(reader, value))
        return false;

    scoped_text framed = text_format("/%s/", value->valuestring);

    for (const char *at = strstr(framed, "**"); at; at = strstr(at + 2, "**"))
        if (at[-1] != '/' || at[2] != '/') {
            reader_refuse(reader, value, "** stands between slashes or at the end, as in \"team/**\"");
            return false;
        }
    if (!strpbrk(framed, " \t\r\n") && framed[1] != '/')
        return true;
    reader_refuse(reader, value, "can't hold a space or start with a slash");
    return false;
}

/* Gives the spelling that policy/identity.h gives a remote, or NULL after a fault. */
static char *expect_remote(struct reader *reader, const cJSON *value)
{
    if (!expect_glob(reader, value))
        return NULL;

    scoped_text remote = text_format("/%s", value->valuestring);
    const size_t host_end = 1 + strcspn(remote + 1, "/");

    for (size_t end = strlen(remote); remote[end - 1] == '/'; end--)
        remote[end - 1] = '\0';
    if (strcspn(remote, "@:") < host_end || (!remote[host_end] && !text_equal(remote, "/**"))) {
        reader_fault(reader, value,
                     "must be HOST/PATH without a scheme, user or port, as in \"git.example.com/team/**\"");
        return NULL;
    }
    for (size_t i = 0; i < host_end; i++)
        remote[i] = (char)tolower((unsigned char)remote[i]);
    if (text_ends_with(remote, ".git"))
        remote[strlen(remote) - strlen(".git")] = '\0';
    return TAKE(remote);
}

static void read_fetch(struct reader *reader, UNUSED const struct key *key, const cJSON *value, void *field)
{
    char *remote = expect_remote(reader, value);

    if (!remote)
        return;
    strings_add_owned(field, remote);
    reader_record(reader, reader->policy, value, NULL, remote + 1);
}

static void read_remote(struct reader *reader, UNUSED const struct key *key, const cJSON *value, void *field)
{
    *(char **)field = expect_remote(reader, value);
}

static void read_branch(struct reader *reader, UNUSED const struct key *key, const cJSON *value, void *field)
{
    if (expect_glob(reader, value))
        strings_add_owned(
            field, text_format("/%s%s", text_starts_with(value->valuestring, "refs/") ? "" : "refs/heads/",
                               value->valuestring));
}

static const struct key push_keys[] = {
    {"remote", read_remote, offsetof(struct push_rule, remote), KEY_REQUIRED},
    {"branches", read_branch, offsetof(struct push_rule, refs), KEY_LIST | KEY_FILLED},
    {"force", read_flag, offsetof(struct push_rule, force)},
    {0},
};

static void read_push(struct reader *reader, UNUSED const struct key *key, const cJSON *value,
                      UNUSED void *field)
{
    struct policy *policy = reader->policy;
    struct push_rule *rule = ARRAY_APPEND(policy->git.push, policy->git.push_count);
    scoped_buffer shown = {0};

    if (!read_object(reader, push_keys, value, rule))
        return;
    buffer_printf(&shown, "%s:%s", rule->remote + 1, rule->refs.count ? "" : " all refs");
    for (size_t i = 0; i < rule->refs.count; i++)
        buffer_printf(&shown, " %s", rule->refs.items[i] + 1);
    buffer_add(&shown, rule->force ? " (force and delete too)" : "");
    reader_record(reader, policy, value, NULL, buffer_text(&shown));
}

static void read_sign(struct reader *reader, UNUSED const struct key *key, const cJSON *value,
                      UNUSED void *field)
{
    const int choice = expect_choice(reader, value, verdict_names);

    if (choice < 0)
        return;

    struct policy *policy = choice < (int)reader->policy->git.sign ? reader_loosen(reader) : reader->policy;

    policy->git.sign = (enum verdict)choice;
    reader_record(reader, policy, value, "", verdict_names[choice]);
}

const struct key git_keys[] = {
    {"fetch", read_fetch, IN_POLICY(git.fetch), KEY_LIST | KEY_LOOSENS},
    {"push", read_push, 0, KEY_LIST | KEY_LOOSENS},
    {"sign", read_sign},
    {0},
};
