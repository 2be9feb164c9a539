/* tests/models/rig.h: a model client in the test's own process, which stands in for its supervisor. */
#pragma once

#include "agent/model/model.h"
#include "tests/support/model_server.h"

#define TEST_KEY "sk-test-0123456789abcdef"

/* Runs the statement after it with `api` set to each provider's name. */
#define FOR_EACH_API() \
    for (const char *const *next_ = model_apis, *api; next_ < model_apis + 3 && (api = *next_); next_++)

/* JSON that is written with ' for " and ` for \". */
char *quoted(const char *text);
cJSON *parsed(const char *text);
/* The value at a path such as "messages/0/content", or NULL. */
cJSON *at(const cJSON *value, const char *path);
void assert_json(const cJSON *value, const char *expected);

struct answer {
    struct model_request *request;
    bool done;
    enum model_outcome outcome;
    cJSON *items;
    char *text, *message;
    struct model_usage usage;
    struct buffer deltas;
    unsigned retries;
    uint64_t wait_ms;
    bool cancel_on_text, cancel_on_retry;
};

/* Connects to the lab's model server. `changes` are members for the settings, such as "'retries':0". */
void rig_open(const char *api, const char *changes);
void rig_turn_loop(void);
/* "test-model" with a system prompt and one tool. */
struct model_prompt rig_prompt(const cJSON *history);
struct answer *rig_start(const struct model_prompt *prompt);
struct answer *rig_ask(const struct model_prompt *prompt);
struct answer *rig_say_hello(void);
cJSON *hello(void); /* A history of one message. */
void history_add(cJSON *history, const char *item);
void history_add_all(cJSON *history, const cJSON *items);

#define rig_run_until(condition) \
    for (uint64_t until_ = clock_steady_ms() + 60000; !(condition); rig_turn_loop()) \
    cr_assert_lt(clock_steady_ms(), until_, "never came true: %s", #condition)

#define assert_outcome(given, expected) \
    do { \
        const struct answer *answer_ = (given); \
        cr_assert_eq(answer_->outcome, expected, "outcome %d: %s", answer_->outcome, answer_->message); \
    } while (0)
