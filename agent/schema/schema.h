/* agent/schema/schema.h: JSON Schemas: fitting them to what a model API takes, and checking a value. Pure.
 *
 * Distrusts: the schema, which may be a server's and may refer to itself. The caller owns what is returned.
 */
#pragma once

#include "common/json.h"

/* What a `$ref` within `root` names, borrowed; NULL for one that leads nowhere or to another document. */
const cJSON *schema_resolve(const cJSON *root, const char *reference);

/* Sets a tool's "parameters" to a form of `schema` that every API takes. What that form can't say joins the
 * tool's "description". */
void schema_set_parameters(cJSON *tool, const cJSON *schema);
/* Moves the tool's whole schema into its description, for an API that has refused it all the same. */
void schema_loosen_parameters(cJSON *tool);

/* The schema with closed objects and only the keywords that Messages can enforce; NULL if that would rule out
 * answers that the schema asks for. */
cJSON *schema_for_messages(const cJSON *schema);

/* Fails if the schema has a reference or a pattern that schema_validate would have to pass over. */
int schema_check_usable(const cJSON *schema, struct error *err);
/* Fails with the first place where the value does not fit. `format` is a note, and is not checked. */
int schema_validate(const cJSON *schema, const cJSON *value, struct error *err);
