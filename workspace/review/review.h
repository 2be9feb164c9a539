/* workspace/review/review.h: the process behind `postern changes`, `undo` and `redo`. It serves one request.
 *
 * Runs in:   postern-workspace, as the user. It can write only the workspace's writable folders and Postern's
 *            state for them, and has no network.
 * Distrusts: every name and byte that a sandbox wrote.
 *
 * Every request has workspace, home, state, shared and undo_mb. Its "type" is the command:
 *
 *   list, diff         {session, environments, call?, json, raw, terminal, colour}
 *   apply              {session, environments}
 *   restore, discard   {session, environments, call?, paths, expect?}
 *   offer              {session, call}     what a restore would let in, as "diff" and "digest" in the result
 *   undo               {session?, call?, since_ms?, until_ms?, paths, dry_run, json}
 *   redo               {dry_run, json}
 *   land               {session, layers, call?, is_last}    applies a call's writes where there is no broker
 *   close              {session, layers}                    the end of a staged session
 *
 * Events come back as in workspace/process/channel.h, and then "done" with the "status". If there was nothing
 * to act on, that has "is_empty" too.
 */
#pragma once

int review_main(void);
