/* Redacting any text ends, and keeps its lines, so that no command of a script goes with a secret. */
#include "state/audit_redact.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static size_t count_of(const char *text, const char *part)
{
    size_t count = 0;

    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    scoped_text text = text_copy_part((const char *)data, strnlen((const char *)data, size));
    scoped_json value = cJSON_CreateString(text);

    audit_redact(value);
    if (count_of(value->valuestring, "`") != count_of(text, "`") ||
        (!strstr(text, "KEY-----") && count_of(value->valuestring, "\n") != count_of(text, "\n")))
        abort();
    return 0;
}
