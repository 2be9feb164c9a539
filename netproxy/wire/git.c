#include "netproxy/wire/git.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <string.h>

#include "policy/request.h"

enum {
    REPOSITORY_MAX = 1024,
    REFUSAL_MAX = 4096,
};

/* What follows the repository's path. A request that `begins` is the first of a fetch or a push. */
static const struct shape {
    const char *method, *rest, *use;
    bool begins, uploads;
    enum git_body body;
} shapes[] = {
    {"GET", "/info/refs[?]service=git-upload-pack", "fetch", true},
    {"GET", "/info/refs[?]service=git-receive-pack", "push", true},
    {"POST", "/git-upload-pack", "fetch"},
    {"POST", "/git-receive-pack", "push", .body = GIT_BODY_PUSH},
    {"POST", "/info/lfs/objects/batch", "push", .body = GIT_BODY_LFS_BATCH, .uploads = true},
    {"POST", "/info/lfs/@(verify|objects/verify|locks/verify)", "push"},
    {"GET", "/@(info/lfs|gitlab-lfs)/objects/+([0-9a-f])", "fetch"},
    {"PUT", "/@(info/lfs|gitlab-lfs)/objects/+([0-9a-f])?(/+([0-9]))", "push", .uploads = true},
};

/* Servers disagree on what other characters mean, such as a semicolon or an escaped slash. */
static bool is_plain_path(const char *path)
{
    for (const char *at = path; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("/-._~+@", *at) && !text_starts_with(at, "%20"))
            return false;
    return true;
}

static const struct shape *find_shape(const char *method, const char *rest)
{
    for (const struct shape *shape = shapes; shape < shapes + ARRAY_COUNT(shapes); shape++)
        if (text_equal(method, shape->method) && fnmatch(shape->rest, rest, FNM_EXTMATCH) == 0)
            return shape;
    return NULL;
}

int git_request_begin(struct git_request *request, const char *method, const char *target, struct error *err)
{
    scoped_text path = NULL;

    if (request_path_normalise(target, strlen(target), &path, err) < 0)
        return error_result(err);

    scoped_text whole = text_format("%s%s", path, strchrnul(target, '?'));

    for (const char *rest = whole; rest && strlen(whole) < REPOSITORY_MAX; rest = strchr(rest + 1, '/')) {
        const struct shape *shape = find_shape(method, rest);
        scoped_text repository = text_copy_part(whole, (size_t)(rest - whole));

        if (!shape || !is_plain_path(repository))
            continue;
        request->description = cJSON_CreateObject();
        request->body = shape->body;
        json_set_text(request->description, "repository", repository);
        json_set_text(request->description, "use", shape->use);
        json_set_flag(request->description, "begins", shape->begins);
        if (shape->uploads)
            json_set_flag(request->description, "upload", true);
        return 0;
    }
    return error_say(err, EINVAL, "your git login is only for fetching and pushing");
}

static enum wire_result read_push(struct git_request *request, const struct buffer *body, bool is_all,
                                  struct error *err)
{
    if (request->commands_length == 0) {
        const ssize_t length = git_push_parse(&request->push, buffer_text(body), body->length, err);

        if (length == 0)
            error_record(err, ERROR_AS_WRITTEN, EINVAL, "its list of refs is cut short");
        if (length <= 0)
            return length < 0 || is_all ? WIRE_MALFORMED : WIRE_INCOMPLETE;
        request->commands_length = (size_t)length;
    }

    const size_t start = request->commands_length;
    const bool wants_more = pack_read_commits(&request->pack, (const uint8_t *)body->data + start,
                                              body->length - start, &request->push);

    if (wants_more && !is_all)
        return WIRE_INCOMPLETE;
    if (request->push.count > 0) /* Git tries its login with an empty push before it sends a large one. */
        json_set(request->description, "refs", git_push_refs(&request->push));
    return WIRE_COMPLETE;
}

/* Servers in Go take a key in any case, so only one may look like this one. */
static bool is_download(const struct buffer *body)
{
    scoped_json batch = NULL;
    const cJSON *field;
    size_t operations = 0;

    if (json_parse(buffer_text(body), body->length, &batch, &(struct error){0}) < 0)
        return false;
    cJSON_ArrayForEach(field, batch)
        operations += field->string && strcasecmp(field->string, "operation") == 0;
    return operations == 1 && text_equal(json_text(batch, "operation"), "download");
}

enum wire_result git_request_read(struct git_request *request, const struct buffer *body, bool is_all,
                                  struct error *err)
{
    if (request->body == GIT_BODY_PUSH)
        return read_push(request, body, is_all, err);
    if (is_all && is_download(body)) {
        json_set_text(request->description, "use", "fetch");
        cJSON_DeleteItemFromObjectCaseSensitive(request->description, "upload");
    }
    return is_all ? WIRE_COMPLETE : WIRE_INCOMPLETE;
}

void git_request_free(struct git_request *request)
{
    cJSON_Delete(request->description);
    git_push_free(&request->push);
    pack_reader_free(&request->pack);
    *request = (struct git_request){0};
}

bool git_is_push(const struct http_head *request)
{
    return request->fields.count % 2 == 0 &&
           text_equal(http_head_field(request, "Content-Type"), "application/x-git-receive-pack-request");
}

void git_write_refusal(struct buffer *out, const char *cause, const char *text)
{
    scoped_text escaped = text_escape_lines(text);
    /* Band 3 carries a fatal error. */
    scoped_text band = text_format("\3%.*s\n", REFUSAL_MAX, escaped);
    scoped_text body = text_format("%04zx%s0000", strlen("0000") + strlen(band), band);

    buffer_printf(
        out,
        "HTTP/1.1 200 OK\r\nX-Proxy-Error: %s\r\nContent-Type: application/x-git-receive-pack-result\r\n"
        "Content-Length: %zu\r\nConnection: close\r\n\r\n%s",
        cause, strlen(body), body);
}
