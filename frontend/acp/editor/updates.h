/* frontend/acp/editor/updates.h: the editor, and the pieces of what it is shown. */
#pragma once

#include "frontend/rpc/rpc.h"

/* The ids of Postern's own entries begin with this, and their titles with the next. */
#define OWN_ID_PREFIX "postern-"
#define OWN_TITLE_PREFIX "Postern: "

enum {
    ACP_VERSION = 1,
    ACP_NOT_FOUND = -32002, /* In this protocol RPC_FAILED means "log in first", so it is never sent. */
};

struct editor_link {
    struct rpc *rpc;
    bool shows_notices;
};

void editor_take_capabilities(struct editor_link *editor, const cJSON *initialize);
void editor_update(const struct editor_link *editor, const char *session, cJSON *update); /* Takes it. */
/* A sentence of Postern's, apart from the agent's words. */
void editor_notice(const struct editor_link *editor, const char *session, const char *text);

/* Some clients print to a terminal, so each text in `value` that has an escape sequence is escaped. */
void escape_for_editor(cJSON *value);

cJSON *update_new(const char *kind);
cJSON *update_with_text(const char *kind, const char *text);
cJSON *update_of_tool_call(const char *kind, const char *id, const char *status);

/* Markdown that shows `text` as it is. The caller owns it. */
char *markdown_verbatim(const char *language, const char *text);
/* An item of a tool call's content that shows `text` as it is. */
cJSON *content_verbatim(const char *language, const char *text);
void tool_call_add_content(cJSON *call, cJSON *item); /* Takes the item. */
