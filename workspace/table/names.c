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

/* How the tables' names can start and end, and what can come before a dot in them. This rules out most names,
 * before they are folded. */
static struct sieve {
    bool starts[UCHAR_MAX + 1], ends[UCHAR_MAX + 1], parts[UCHAR_MAX + 1];
} sieve;

static unsigned char caseless(char byte)
{
    return (unsigned char)byte | 0x20;
}

/* Of the two bytes before `end`. */
static unsigned char hash_pair(const char *end)
{
    return (unsigned char)(caseless(end[-2]) * 31 + caseless(end[-1]));
}

static void add_ending(const char *ending)
{
    const size_t length = strlen(ending);

    sieve.ends[length > 1 ? hash_pair(ending + length) : caseless(*ending)] = true;
}

/* Threads read it, so it is filled before any starts. */
__attribute__((constructor)) static void fill_sieve(void)
{
    for (size_t row = 0; row < ARRAY_COUNT(SECRETS); row++)
        for (const char *const *pattern = SECRETS[row].patterns; *pattern && SECRETS[row].kind; pattern++)
            if (**pattern != '*')
                sieve.starts[caseless(**pattern)] = true;
            else if (text_ends_with(*pattern, ".*"))
                sieve.parts[caseless(strrchr(*pattern, '.')[-1])] = true;
            else
                add_ending(*pattern + 1);
    for (size_t i = 0; i < ARRAY_COUNT(BACKUP_ENDINGS); i++)
        add_ending(BACKUP_ENDINGS[i]);
    add_ending("."); /* Folding takes these two off. */
    add_ending(" ");
}

static bool passes_sieve(const char *name)
{
    const size_t length = strlen(name);
    const char *end = name + length;

    /* A byte beyond ASCII may be part of a letter that folds into it. */
    if (length < 2 || (*name | end[-2] | end[-1]) & 0x80 || sieve.starts[caseless(*name)] ||
        sieve.ends[caseless(end[-1])] || sieve.ends[hash_pair(end)])
        return true;
    for (const char *dot = name; (dot = strchr(dot + 1, '.'));)
        if (sieve.parts[caseless(dot[-1])])
            return true;
    return false;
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

    if (!passes_sieve(name) || strlen(name) >= sizeof room)
        return SECRET_NONE;

    const char *plain = fold_into(name, room);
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
