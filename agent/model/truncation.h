/* agent/model/truncation.h: noticing a server that cuts a long prompt without a word, as Ollama does. Its
 * count of input tokens gives it away, since no tokeniser makes fewer tokens than a text has words. Pure. */
#pragma once

#include "agent/model/model.h"
#include "common/map.h"

/* `earlier` remembers each conversation's last request, and is freed with map_free and free. It is NULL for
 * an API whose count can rightly fall as a conversation grows. */
bool prompt_was_cut(struct map *earlier, const struct model_prompt *prompt, int64_t input_tokens);
