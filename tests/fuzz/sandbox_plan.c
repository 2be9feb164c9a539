/* The plans that postern-sandbox reads. The input is what follows the word that names the format. A plan that
 * is accepted can be packed and read again. */
#include <unistd.h>

#include "common/fd.h"
#include "sandbox/plan.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    SCOPED(call_plan_free) struct call_plan call = {0};
    SCOPED(call_plan_free) struct call_plan again = {0};
    SCOPED(environment_plan_free) struct environment_plan environment = {0};
    struct error err;
    scoped_fd fd = call_plan_pack(&call, &err);
    char format[64] = "";

    require(pread(fd, format, sizeof format - 1, 0) > 0);

    const off_t start = (off_t)strlen(format) + 1;

    require(ftruncate(fd, start) == 0 && pwrite(fd, bytes, length, start) == (ssize_t)length);
    environment_plan_unpack(fd, &environment, &err);
    if (call_plan_unpack(fd, &call, &err) < 0)
        return 0;

    scoped_fd packed = call_plan_pack(&call, &err);

    require(call_plan_unpack(packed, &again, &err) == 0 && text_equal(again.workdir, call.workdir));
    require(again.argv.count == call.argv.count && again.masks.count == call.masks.count);
    return 0;
}
