/* hook/hook.h: postern-hook, which runs the user's review hooks and reads what they print.
 *
 * It has the user's rights, as a hook needs them. It ends a hook's process group even if the supervisor is
 * killed.
 *
 *   to it:    run {command, timeout_seconds, input, writable, is_review}, any number, and then the end of its
 * input from it:  verdict {verdict, scope, reason}, for each
 *
 * Closing the channel cancels a review. Other hooks run on.
 */
#pragma once

#define HOOK_PROGRAM "postern-hook"
