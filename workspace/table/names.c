#include "workspace/table/names.h"

#include <fnmatch.h>
#include <limits.h>
#include <string.h>
#include <strings.h>

#include "common/text.h"

static const struct {
    enum secret_kind kind;
    const char *const *patterns;
} SECRETS[] = {
    {SECRET_NONE, (const char *const[]){"*example*", "*sample*", "*template*", "*.tmpl", "*.tpl", "*.dist",
                                        "*.pub", "*.d.ts", NULL}},
    {SECRET_WHOLE,
     (const char *const[]){".env",        ".env.*",    ".env-*",    ".env_*",           "*.env",
                           ".envrc",      ".envrc.*",  ".dev.vars", ".dev.vars.*",      ".netrc",
                           "_netrc",      ".pypirc",   ".pgpass",   ".git-credentials", "*.tfstate",
                           "*.tfstate.*", "id_[rd]sa", "id_ecdsa",  "id_ed25519",       "*.p12",
                           "*.pfx",       "*.ppk",     NULL}},
    {SECRET_IF_KEY,
     (const char *const[]){"*.pem", "*.key", "*.p8", "id_*", "*_rsa", "*_ed25519", "*_key", NULL}},
    {SECRET_SETTINGS, (const char *const[]){".npmrc", ".yarnrc", ".yarnrc.yml", NULL}},
};

static const char *const BACKUP_ENDINGS[] = {"~",     "#",    ".bak", ".backup", ".old", ".orig",
                                             ".save", ".swp", ".swo", ".swn",    ".un~", ".tmp"};

static bool matches(const char *pattern, const char *name, size_t length)
{
    if (pattern[0] != '*')
        return pattern[0] == name[0] && fnmatch(pattern, name, 0) == 0;

    const size_t rest = strlen(pattern) - 1;

    if (pattern[rest] == '*')
        return memmem(name, length, pattern + 1, rest - 1);
    return length >= rest && memcmp(name + length - rest, pattern + 1, rest) == 0;
}

static enum secret_kind look_up(const char *name)
{
    const size_t length = strlen(name);

    for (size_t row = 0; row < ARRAY_COUNT(SECRETS); row++)
        for (const char *const *pattern = SECRETS[row].patterns; *pattern; pattern++)
            if (matches(*pattern, name, length))
                return SECRETS[row].kind;
    return SECRET_NONE;
}

/* How the tables' names can start and end, and what they can hold. This rules out most names quickly. */
static struct sieve {
    bool starts[UCHAR_MAX + 1], ends[UCHAR_MAX + 1], parts[UCHAR_MAX + 1];
} sieve;

static unsigned char hash_ending(const char *name, size_t length)
{
    return (unsigned char)((length > 1 ? name[length - 2] * 31 : 0) + (length > 0 ? name[length - 1] : 0));
}

/* Threads read it, so it is filled before any starts. */
__attribute__((constructor)) static void fill_sieve(void)
{
    for (size_t row = 0; row < ARRAY_COUNT(SECRETS); row++)
        for (const char *const *pattern = SECRETS[row].patterns; *pattern && SECRETS[row].kind; pattern++)
            if (**pattern != '*')
                sieve.starts[(unsigned char)**pattern] = true;
            else if (text_ends_with(*pattern, "*"))
                sieve.parts[hash_ending(*pattern, strlen(*pattern) - 1)] = true;
            else
                sieve.ends[hash_ending(*pattern, strlen(*pattern))] = true;
    for (size_t i = 0; i < ARRAY_COUNT(BACKUP_ENDINGS); i++)
        sieve.ends[hash_ending(BACKUP_ENDINGS[i], strlen(BACKUP_ENDINGS[i]))] = true;
}

static bool passes_sieve(const char *name)
{
    size_t length = 0;

    for (; name[length]; length++)
        if (sieve.parts[hash_ending(name, length + 1)])
            return true;
    /* Some endings have only one character. */
    return sieve.starts[(unsigned char)*name] || sieve.ends[hash_ending(name, length)] ||
           (length && sieve.ends[(unsigned char)name[length - 1]]);
}

/* The result is never longer than the path. */
static char *fold_into(const char *path, char *folded)
{
    char *to = folded, *name = folded;

    for (const char *from = path;; from++) {
        if (*from == '/' || *from == '\0') {
            while (to > name + 1 && (to[-1] == '.' || to[-1] == ' '))
                to--;
            if (!(*to++ = *from))
                return folded;
            name = to;
        } else if (*from == '\xc5' && from[1] == '\xbf') { /* Unicode folds the long s... */
            *to++ = 's';
            from++;
        } else if (*from == '\xe2' && from[1] == '\x84' && from[2] == '\xaa') { /* ...and the Kelvin sign. */
            *to++ = 'k';
            from += 2;
        } else {
            *to++ = (char)(*from >= 'A' && *from <= 'Z' ? *from - 'A' + 'a' : *from);
        }
    }
}

char *path_fold(const char *path)
{
    return fold_into(path, must_allocate(strlen(path) + 1, 1));
}

enum secret_kind name_secret_kind(const char *name)
{
    char room[PATH_MAX];

    if (strlen(name) >= sizeof room)
        return SECRET_NONE;

    const char *plain = fold_into(name, room);

    if (!passes_sieve(plain))
        return SECRET_NONE;

    enum secret_kind kind = look_up(plain);

    for (size_t i = 0; i < ARRAY_COUNT(BACKUP_ENDINGS) && !kind; i++) {
        if (!text_ends_with(plain, BACKUP_ENDINGS[i]))
            continue;

        scoped_text original = text_copy_part(plain, strlen(plain) - strlen(BACKUP_ENDINGS[i]));

        /* Emacs puts a hash mark before the name, and Vim a dot. */
        if (!(kind = look_up(original)) && (*original == '#' || *original == '.'))
            kind = look_up(original + 1);
    }
    return kind;
}

bool name_holds_dependencies(const char *name)
{
    return text_equal(name, "node_modules") || text_equal(name, "site-packages") ||
           text_equal(name, "__pycache__");
}

bool name_is_dot_git(const char *name)
{
    if (strncasecmp(name, ".git", 4) == 0)
        return name[4 + strspn(name + 4, ". ")] == '\0';
    return strcasecmp(name, "git~1") == 0; /* The short name of .git on a Windows drive. */
}
