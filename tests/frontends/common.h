/* tests/frontends/common.h: what these tests share. */
#pragma once

#include "tests/support/model_server.h"
#include "tests/support/serve_client.h"

/* Three tests, one for each model API, with a body that gets `api`. */
#define TestEachApi(suite, name) \
    static void suite##_##name(const char *api); \
    Test(suite, name##_responses) \
    { \
        suite##_##name("responses"); \
    } \
    Test(suite, name##_chat) \
    { \
        suite##_##name("chat"); \
    } \
    Test(suite, name##_anthropic) \
    { \
        suite##_##name("anthropic"); \
    } \
    static void suite##_##name(const char *api)

#define assert_text(object, key, expected) \
    cr_assert(text_equal(json_text(object, key), expected), "%s is not %s in %s", key, expected, \
              json_print(object))

/* The user's own policy file. Write ' for ". */
void write_user_policy(const char *text);
/* The text of the newest request whose first words hold `task`. */
const char *model_heard_by(const char *task);
/* The text of the newest request. */
const char *model_heard_last(void);
/* The id of the one process of that name that descends from `ancestor`. */
pid_t descendant_named(pid_t ancestor, const char *name);
void terminal_say(const char *text); /* Types it, and Enter. It can't hold a single quote. */
/* A file of that many bytes which begins as a square PNG image does. */
void write_image(const char *path, int side, int bytes);
