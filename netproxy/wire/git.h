/* netproxy/wire/git.h: the requests of git over HTTP (gitprotocol-http(5)) and of Git LFS.
 *
 * Promises: a request that it describes can only fetch from, or push to, the repository that it names.
 */
#pragma once

#include "netproxy/wire/http.h"
#include "netproxy/wire/pack.h"
#include "netproxy/wire/wire.h"

enum git_body {
    GIT_BODY_UNREAD,
    GIT_BODY_PUSH,
    GIT_BODY_LFS_BATCH,
};

/* A zeroed one is ready. */
struct git_request {
    cJSON *description; /* The `git` of netproxy/netproxy.h. */
    enum git_body body; /* What its body still has to say. */

    /* Private. */
    struct git_push push;
    struct pack_reader pack;
    size_t commands_length;
};

/* Fails for a request that is none of git's. */
int git_request_begin(struct git_request *request, const char *method, const char *target, struct error *err);
/* Completes the description from as much of the body as has come. `is_all` says that it gets no more. */
enum wire_result git_request_read(struct git_request *request, const struct buffer *body, bool is_all,
                                  struct error *err);
void git_request_free(struct git_request *request);

/* Git shows no error page for a push, so its refusal is written as the result of one. */
bool git_is_push(const struct http_head *request);
void git_write_refusal(struct buffer *out, const char *cause, const char *text);
