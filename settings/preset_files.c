/* Where presets lie. */
#include <string.h>

#include "common/file.h"
#include "settings/settings.h"

void preset_folders(const char *config, struct strings *into)
{
    scoped_text libexec = libexec_path("");

    strings_add_owned(into, path_join(config, "presets"));
    strings_add(into, "/etc/postern/presets");
    strings_add_owned(into, path_normalise(libexec, "../../share/postern/presets"));
}

char *preset_name(const char *file)
{
    return *file != '.' && text_ends_with(file, ".json")
               ? text_copy_part(file, strlen(file) - strlen(".json"))
               : NULL;
}
