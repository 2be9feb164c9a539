#include "state/warnings.h"

enum {
    WARNINGS_SHOWN = 10
};

void diagnostics_warn(const struct diagnostics *diagnostics)
{
    size_t shown = 0;

    for (size_t i = 0; i < diagnostics->count && shown < WARNINGS_SHOWN; i++) {
        if (diagnostics->items[i].level == DIAGNOSTIC_WARNING) {
            tell_user("warning: %s: %s", diagnostics->items[i].place, diagnostics->items[i].text);
            shown++;
        }
    }
    if (shown < diagnostics->totals[DIAGNOSTIC_WARNING])
        tell_user("%zu more warnings; `postern policy check` lists them",
                  diagnostics->totals[DIAGNOSTIC_WARNING] - shown);
}
