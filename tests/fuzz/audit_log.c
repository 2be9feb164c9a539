/* Recovering the audit log of a killed session: what held of its chain still holds afterwards. */
#include "state/audit_log.h"

#include <stdio.h>
#include <unistd.h>

#include "cli/audit/check/chain.h"
#include "cli/recover.h"
#include "common/fd.h"
#include "common/file.h"
#include "common/tree.h"
#include "state/places.h"

#define SESSION "20261225-134348-14cfa01b"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static char state[] = "/dev/shm/postern-fuzz.XXXXXX"; /* Recovery syncs, which would be slow on a disk. */

static void remove_state(void)
{
    (void)tree_remove(AT_FDCWD, state, &(struct error){0});
}

int LLVMFuzzerInitialize(UNUSED int *argc, UNUSED char ***argv)
{
    stderr = fopen("/dev/null", "we"); /* For the warnings. The fuzzer keeps its own. */
    if (!mkdtemp(state) || setenv("XDG_STATE_HOME", state, true) < 0 || places_init(&(struct error){0}) < 0)
        abort();
    return atexit(remove_state);
}

static void put(const char *path, const uint8_t *data, size_t size)
{
    scoped_text folder = path_parent(path);
    scoped_fd fd = folder_make(AT_FDCWD, folder, 0700, &(struct error){0}) < 0 ? -1 : creat(path, 0600);

    if (fd < 0 || fd_write_all(fd, data, size) < 0)
        abort();
}

static struct chain_report check(void)
{
    SCOPED(catalogue_free) struct catalogue catalogue = {0};

    if (catalogue_open(&catalogue, NULL, &(struct error){0}) < 0)
        abort();

    struct chain chain = {map_get(&catalogue.by_session, SESSION), NULL, -1};

    chain_read(&chain);
    return chain.report;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    scoped_text log = place_audit_log(SESSION);
    scoped_text marker = place_live_marker(SESSION);

    put(log, data, size);
    put(marker, data, 0);

    const struct chain_report before = check();

    audit_recover();

    const struct chain_report after = check();

    if (after.head.records < before.head.records ||
        (after.state == CHAIN_BROKEN && before.state != CHAIN_BROKEN))
        abort();
    (void)tree_remove(AT_FDCWD, place_state(), &(struct error){0});
    return 0;
}
