#include "supervisor/sandbox/variables.h"

#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

#include "supervisor/settings/settings.h"

static const char *const for_everyone[] = {
    "PATH",        "LANG",       "LANGUAGE",       "LC_ALL", "LC_COLLATE", "LC_CTYPE",  "LC_MESSAGES",
    "LC_MONETARY", "LC_NUMERIC", "LC_TIME",        "TZ",     "TERM",       "COLORTERM", "NO_COLOR",
    "FORCE_COLOR", "CLICOLOR",   "CLICOLOR_FORCE", NULL};

/* Takes the setting. */
static void set(struct strings *variables, char *setting)
{
    const size_t through_sign = strcspn(setting, "=") + 1;

    for (size_t i = 0; i < variables->count; i++) {
        if (strncmp(variables->items[i], setting, through_sign) == 0) {
            free(variables->items[i]);
            variables->items[i] = setting;
            return;
        }
    }
    strings_add_owned(variables, setting);
}

void variables_inherit(const struct account *account, bool for_commands, const struct strings *pass,
                       struct strings *into)
{
    const struct strings *settings = &settings_current()->variables;

    set(into, text_copy("PATH=/usr/local/bin:/usr/bin:/bin"));
    set(into, text_format("HOME=%s", account->home));
    set(into, text_format("USER=%s", account->name));
    set(into, text_format("LOGNAME=%s", account->name));
    for (char **setting = environ; *setting; setting++) {
        scoped_text name = text_copy_part(*setting, strcspn(*setting, "="));

        if (text_is_one_of(name, for_everyone) || (pass && strings_contain(pass, name)))
            set(into, text_copy(*setting));
    }
    for (size_t i = 0; for_commands && i < settings->count; i++) {
        scoped_text name = text_copy_part(settings->items[i], strcspn(settings->items[i], "="));

        if (!pass || !strings_contain(pass, name) || !getenv(name))
            set(into, text_copy(settings->items[i]));
    }
}

void variables_set(const struct strings *settings, struct strings *into)
{
    for (size_t i = 0; settings && i < settings->count; i++)
        set(into, text_copy(settings->items[i]));
}

void variables_for_sanitizers(UNUSED struct strings *into)
{
#ifdef __SANITIZE_ADDRESS__
    for (char **setting = environ; *setting; setting++)
        if (fnmatch("*SAN_OPTIONS=*", *setting, 0) == 0)
            set(into, text_copy(*setting));
#endif
}
