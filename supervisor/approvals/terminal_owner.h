/* supervisor/approvals/terminal_owner.h: whoever uses the terminal while no prompt does. */
#pragma once

#include <stdbool.h>

/* Either handler may be NULL. */
struct terminal_owner {
    /* It stops reading and writing the terminal, and restores its mode. Returns false if that takes a while:
     * approvals_terminal_released then follows. */
    bool (*release)(void *context);
    void (*take_back)(void *context);
    void *context;
};
