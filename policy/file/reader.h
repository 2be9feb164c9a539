/* policy/file/reader.h: walking one layer's JSON by tables of keys. keys.c holds the tables. */
#pragma once

#include "common/buffer.h"
#include "policy/describe.h"
#include "policy/file/document.h"
#include "policy/file/layer.h"

struct reader {
    struct draft *draft;
    const struct layer *layer;
    const struct document *document; /* NULL for a flag. */
    unsigned line;                   /* Without a document: of the value in its file, or 0. */
    struct policy *policy;           /* The draft's policy, or its `ignored` while a key is set aside. */
    struct buffer path;              /* Such as "network.allow". */
    struct strings set_aside;        /* The keys that an untrusted layer was refused. */
    size_t entries;                  /* Of lists, outside those of rules. */
    bool in_rules;
};

#define IN_POLICY(member) offsetof(struct policy, member)

struct key;

/* Reads `value` into `field`, or reports why it can't. */
typedef void key_reader(struct reader *reader, const struct key *key, const cJSON *value, void *field);

enum key_trait {
    KEY_LIST = 1 << 0,     /* The value is a list, and `read` gets each item. */
    KEY_REQUIRED = 1 << 1, /* A required list can't be empty. */
    KEY_FILLED = 1 << 2,   /* A list that may be left out, but can't be empty. */
    KEY_LOOSENS = 1 << 3,  /* Set aside in an untrusted layer. Only for members of struct policy. */
    KEY_RULES = 1 << 4,    /* A list that only the size of the file limits. */
    KEY_WEIGHS = 1 << 5,   /* With KEY_LOOSENS: under a lock, `read` tells what loosens from what does not. */
};

/* A table ends with a zeroed row. */
struct key {
    const char *name;
    key_reader *read;
    size_t offset; /* Of the field, in what the table describes. */
    unsigned traits;
    const struct key *members;
};

const struct key *find_key(const struct key *keys, const char *name); /* NULL if absent. */
/* Returns whether it found no fault. */
bool read_object(struct reader *reader, const struct key *keys, const cJSON *value, void *target);

PRINTF_LIKE(3, 4) void reader_fault(struct reader *reader, const cJSON *value, const char *format, ...);
/* Reports the text of `value` with what is wrong with it. */
void reader_refuse(struct reader *reader, const cJSON *value, const char *why);
char *reader_origin(const struct reader *reader, const cJSON *value); /* The caller owns it. */

/* These report a value of another type, and return NULL, false or -1. */
const char *expect_text(struct reader *reader, const cJSON *value); /* Not an empty one. */
bool expect_number(struct reader *reader, const cJSON *value, uint64_t most, uint64_t *ret); /* From 1. */
int expect_choice(struct reader *reader, const cJSON *value, const char *const *choices);
bool expect_trimmed(struct reader *reader, const cJSON *value);      /* Passes what is not text. */
bool expect_named_values(struct reader *reader, const cJSON *value); /* An object with keys of any name. */

/* Where a value that would loosen the policy goes: the policy itself, unless the layer is untrusted or the
 * key is locked. */
struct policy *reader_loosen(struct reader *reader);

/* The position of `name` in a list at this key, which is `next` if it was not there before. */
size_t reader_position(struct reader *reader, const struct policy *policy, const char *name, size_t next);
/* Lists a value for `postern policy show`, in place of an earlier one with the same `identity`, if it has
 * one. */
void reader_record(struct reader *reader, struct policy *policy, const cJSON *value, const char *identity,
                   const char *shown);

/* locks.c */
key_reader read_lock;
void locks_close(struct draft *draft);              /* The system's layer has been read. */
bool reader_is_locked(const struct reader *reader); /* Of the key that is being read. */
/* Reports a value that the lock refuses, unless the policy has that very value already. */
void refuse_locked(struct reader *reader, const cJSON *value, const char *shown);
/* Whether an allow rule lets through nothing that the system's layer does not. */
bool is_within_locked_rules(const struct draft *draft, const struct pattern *pattern,
                            const struct network_rule *rule);

/* git_keys.c */
extern const struct key git_keys[];

/* values.c */
char *expect_host_path(struct reader *reader,
                       const cJSON *value); /* The caller owns it. NULL after a fault. */
/* The URL without its password, which the caller owns. NULL after a fault. */
char *expect_url(struct reader *reader, const cJSON *value, bool may_be_https);
void expect_variables(struct reader *reader, const cJSON *value,
                      void (*take)(struct reader *, const cJSON *, struct strings *), struct strings *list);
key_reader read_version, read_ignored_text, read_flag, read_text, read_word, read_name, read_provider,
    read_url, read_proxy, read_number, read_limit, read_port, read_host_path, read_workspace_pattern,
    read_variable, read_passed_variable, read_set_variables, read_variable_setting, read_file_setting,
    read_syslog, read_ask_timeout, read_program;

/* keys.c */
extern const struct key policy_keys[];
