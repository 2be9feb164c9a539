/* workspace/undo/recover.h: finishing what a writer that was killed, or met a full disk, left open. */
#pragma once

#include "workspace/store/store.h"

/* Ends each open journal whose writer has gone, and rolls back any apply, undo or the like that is half done.
 * The caller holds the locks of all roots. */
int recover_journals(struct store *store, struct error *err);
