/* common/call.h: what the supervisor and the front end both know of a call. */
#pragma once

#include <unistd.h>

#include "common/json.h"

/* Why a call is closed. Its open asks get the outcome of the same name. */
enum call_end {
    CALL_ABANDONED, /* It ended by itself. */
    CALL_CANCELLED,
    CALL_SUSPENDED,
};

/* File access that a person has granted beyond the policy. Absolute paths. */
struct file_rights {
    struct strings read, write;
};

void file_rights_free(struct file_rights *rights);

/* Agents are named by paths such as root/tests/unit. Each descends from itself. */
bool agent_descends_from(const char *agent, const char *ancestor);
/* Removes an agent and those below it from an object by path. Returns whether there were any. */
bool agents_forget(cJSON *by_path, const char *agent);
