/* A list of events from the agent process. None may put a control character on the user's terminal. */
#include <string.h>

#include "frontend/terminal/prose.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct transcript transcript = {.columns = 4 + size % 100};
    struct prose prose = {0};
    scoped_json events = NULL;
    scoped_buffer shown = {0};
    const cJSON *event;
    struct error err;

    if (json_parse((const char *)data, size, &events, &err) < 0)
        return 0;
    cJSON_ArrayForEach(event, events) {
        transcript_event(&transcript, event, &shown);
        transcript_running(&transcript, "*", 2, &shown);
        prose_add(&prose, &transcript, json_text_or(event, "text", ""), &shown);
        prose_preview(&prose, &transcript, &shown);
    }
    prose_end(&prose, &transcript, &shown);
    transcript_free(&transcript);

    scoped_text safe = text_escape_lines(buffer_text(&shown));

    if (strcmp(safe, buffer_text(&shown)) != 0)
        abort();
    return 0;
}
