/* tests/policy/session.h: what the tests of policies in real sessions share. In a policy, write ' for ". */
#pragma once

#include "tests/support/lab.h"

void enter_with_hosts(void);
/* Gives the lab an /etc of its own first, so the machine's is never written. */
PRINTF_LIKE(1, 2) void write_system_policy(const char *format, ...);
PRINTF_LIKE(1, 2) void write_user_policy(const char *format, ...);

/* A session that runs each line it is sent. Its messages go to $LAB/messages. */
struct process *start_session(const char *options);
bool succeeds(struct process *session, const char *command);
bool reaches(struct process *session, const char *host);
const cJSON *wait_for_listed_ask(void); /* The only one. */
