/* identity/ssh.h: fetching and pushing with the user's own ssh. */
#pragma once

#include "identity/job.h"

#define SSH_PASS_SOCKET "--pass-socket"

/* Returns ssh's status. */
int ssh_serve(struct job *job, const cJSON *request, struct error *err);
/* As ssh's ProxyCommand: gives it the connection that ssh_serve made. Returns an exit status. */
int ssh_pass_socket(void);
