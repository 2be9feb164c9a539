#include "identity/remote.h"

#include <errno.h>
#include <string.h>

#define WORD "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

static bool is_made_of(const char *text, const char *characters)
{
    return text && text[0] && text[0] != '-' && !text[strspn(text, characters)];
}

static bool is_plain_path(const char *path)
{
    if (!is_made_of(path, WORD "/~+@=,% "))
        return false;
    /* Some servers decode a path, and only a space is safe from that. */
    for (const char *sign = path; (sign = strchr(sign, '%')); sign++)
        if (!text_starts_with(sign, "%20"))
            return false;

    scoped_text framed = text_format("/%s/", path + (path[0] == '/'));

    return !strstr(framed, "/../") && !strstr(framed, "/./") && !strstr(path, "//");
}

int remote_read(const cJSON *request, struct remote *ret, struct error *err)
{
    uint64_t port;

    *ret =
        (struct remote){json_text(request, "service"), json_text(request, "user"), json_text(request, "host"),
                        json_text(request, "port"), json_text(request, "path")};
    ret->is_push = text_equal(ret->service, "git-receive-pack");
    if (ret->service && text_starts_with(ret->service, "git-lfs-"))
        return error_say(err, EPERM,
                         "your ssh keys serve only git's fetch and push; give LFS an HTTPS address with "
                         "`git config lfs.url https://HOST/REPOSITORY.git/info/lfs`");
    if (!ret->is_push && !text_equal(ret->service, "git-upload-pack"))
        return error_say(err, EPERM, "your ssh keys serve only git's fetch and push, not %.64s",
                         ret->service ?: "this");
    if (!is_made_of(ret->host, WORD ":") || (ret->user && !is_made_of(ret->user, WORD)) ||
        (ret->port && !text_to_number(ret->port, UINT16_MAX, &port)))
        return error_say(err, EINVAL,
                         "the remote's user, host or port has characters that are not passed to ssh");
    if (!is_plain_path(ret->path))
        return error_say(
            err, EINVAL,
            "the remote's path may have only letters, digits, spaces and ._-/~+@=, and no . or .. part");
    return 0;
}

char *remote_name(const char *host, const char *path)
{
    const char *start = path + (path[0] == '/');
    scoped_text rest = text_copy_part(start, strlen(start) - text_ends_with(start, "/"));

    return text_format("%s/%.*s", host,
                       (int)(strlen(rest) - (text_ends_with(rest, ".git") ? strlen(".git") : 0)), rest);
}
