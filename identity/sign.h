/* identity/sign.h: signing a commit or a tag with the key and the program that the user's git settings name.
 */
#pragma once

#include "identity/job.h"

/* Returns that program's status. */
int sign_serve(struct job *job, const cJSON *request, struct error *err);
