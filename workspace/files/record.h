/* workspace/files/record.h: file names in JSON and in lines of text, and small JSON files. */
#pragma once

#include "common/buffer.h"
#include "common/store.h"

enum {
    RECORD_BYTES_MAX = 256 * 1024 * 1024
};

/* File names need not be UTF-8 or one line, so their other bytes are written as %XX. */
void bytes_encode(struct buffer *into, const char *bytes);
char *bytes_decode(char *text); /* In place. Returns its argument. */

void json_set_bytes(cJSON *object, const char *key, const char *bytes); /* NULL sets nothing. */
char *json_bytes(const cJSON *object, const char *key); /* NULL if absent. The caller owns it. */
void json_set_paths(cJSON *object, const char *key, const struct strings *paths);
void json_get_paths(const cJSON *object, const char *key, struct strings *into);

/* Replaces a file in one step, without waiting for the disk. Returns 0 or a negative errno. */
int file_publish(int dir, const char *path, const void *bytes, size_t length);
/* A record carries a "version", and is read with store_read_versions. */
int record_write(int dir, const char *path, const cJSON *record);
