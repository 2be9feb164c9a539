/* hook/hook.h: postern-hook, which runs the user's review hooks and reads what they print.
 *
 * It has the user's rights, as a hook needs them. It ends a hook's process group even if the supervisor is
 * killed.
 *
 * A session starts one with --queue, which starts a plain one for each run.
 *
 *   to it:    writable {paths}     no hook is run from these
 *             run {ask?, hook, command, timeout_seconds, input}     without an ask, nothing waits for it
 *             cancel {ask}
 *   from it:  verdict {ask, hook, verdict, scope, reason}
 *             behind               it has begun to drop runs that have no ask
 *
 * When the supervisor has gone, reviews end, and the other runs are completed.
 */
#pragma once

#define HOOK_PROGRAM "postern-hook"
