/* workspace/process/channel.h: what each role of postern-workspace tells the supervisor. */
#pragma once

#include "common/helper.h"
#include "common/json.h"

void tell_supervisor(cJSON *body); /* Takes the body. */
/* Sends {"type": "event", "event"?, "fields"?, "message"?}. Takes `fields`. */
void tell_event(const char *event, cJSON *fields, const char *message);
/* A sentence for the user. */
PRINTF_LIKE(1, 2) void tell_note(const char *format, ...);
