#include "state/review.h"

#include "state/places.h"
#include "workspace/workspace.h"

cJSON *review_request(const char *type, const char *workspace, uint64_t undo_mb)
{
    scoped_text state = place_workspace_state(workspace);
    scoped_text shared = place_broker_state();
    cJSON *request = json_typed(type);

    json_set_bytes(request, "workspace", workspace);
    json_set_bytes(request, "home", place_home());
    json_set_bytes(request, "state", state);
    json_set_bytes(request, "shared", shared);
    if (undo_mb)
        json_set_integer(request, "undo_mb", (int64_t)undo_mb);
    return request;
}
