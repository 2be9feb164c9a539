/* The input is read as each thing that git's stub can send: a push, a commit, and a request. */
#include <string.h>

#include "common/git_push.h"
#include "identity/object.h"
#include "identity/remote.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *bytes = (const char *)data;
    scoped_git_push push = {0};
    scoped_json request = NULL;
    struct remote remote;
    struct error err;
    const ssize_t parsed = git_push_parse(&push, bytes, size, &err);

    if (parsed > 0) {
        git_push_add_commit(&push, bytes + parsed, size - (size_t)parsed);
        cJSON_Delete(git_push_refs(&push));
    }
    free(object_subject(size ? bytes : "", size));
    if (json_parse(bytes, size, &request, &err) < 0 || remote_read(request, &remote, &err) < 0)
        return 0;
    if (strpbrk(remote.path, "'\\\n$`") || remote.host[0] == '-')
        abort();
    free(remote_name(remote.host, remote.path));
    return 0;
}
