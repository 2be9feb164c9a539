/* A repository's index, with both sizes of hash. One that is read whole has as many files as it says. */
#include <endian.h>
#include <limits.h>
#include <sys/stat.h>

#include "tests/fuzz/fuzz.h"
#include "workspace/git/index.h"

static void visit(void *count, const struct git_tracked *file)
{
    require(strlen(file->path) < PATH_MAX && file->mode & S_IFMT && file->stage < 4);
    ++*(uint32_t *)count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    FILE *index = size > 0 ? fmemopen((void *)data, size, "r") : NULL;

    if (!index)
        return 0;
    for (int i = 0; i < 2; i++) {
        uint32_t count = 0;

        if (git_index_parse(index, i ? GIT_SHA256_SIZE : GIT_SHA1_SIZE, visit, &count))
            require(memcmp(data + 8, &(uint32_t){htobe32(count)}, sizeof count) == 0);
        if (fseek(index, 0, SEEK_SET) < 0)
            abort();
    }
    fclose(index);
    return 0;
}
