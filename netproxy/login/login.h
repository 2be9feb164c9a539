/* netproxy/login/login.h: the parts of postern-login. */
#pragma once

#include "common/message.h"

/* ---- main.c: sends `question`, unless it is NULL, and waits for a message. Exits if the supervisor has
 * gone. */
void supervisor_call(cJSON *question, struct message *ret);

/* ---- choose.c and fill.c, for a `use` job */
int choose_credentials(const cJSON *job, const cJSON *all, cJSON *into, struct error *err);
int fill_credentials(const cJSON *job, cJSON *credentials, struct error *err);

/* ---- git_login.c: sets `user` and `value` from the user's credential helper, for the `url`. */
int git_login_fill(cJSON *credential, const char *workspace, const struct strings *writable,
                   struct error *err);

/* ---- token_file.c: another agent's login, in a JSON file. */
int token_file_read(cJSON *credential, struct error *err); /* Sets `value`. */
/* Writes what a login server answered to the file of the credentials that have `renews`. */
int token_file_save(const cJSON *credentials, const cJSON *tokens, struct error *err);

/* Whether a text can go into a header, or into a line for git. */
static inline bool is_one_line(const char *text)
{
    scoped_text escaped = text_escape(text);

    return text_equal(escaped, text);
}
