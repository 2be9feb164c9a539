#include "common/call.h"

#include <string.h>

void file_rights_free(struct file_rights *rights)
{
    strings_free(&rights->read);
    strings_free(&rights->write);
}

bool agent_descends_from(const char *agent, const char *ancestor)
{
    const size_t length = strlen(ancestor);

    return strncmp(agent, ancestor, length) == 0 && (agent[length] == '\0' || agent[length] == '/');
}

bool agents_forget(cJSON *by_path, const char *agent)
{
    bool found = false;

    for (cJSON *entry = by_path->child, *next; entry; entry = next) {
        next = entry->next;
        if (agent_descends_from(entry->string, agent)) {
            cJSON_Delete(cJSON_DetachItemViaPointer(by_path, entry));
            found = true;
        }
    }
    return found;
}
