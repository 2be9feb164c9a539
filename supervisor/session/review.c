#include "supervisor/session/review.h"

#include "supervisor/session/places.h"

cJSON *review_request(const char *type, const char *workspace, uint64_t undo_mb)
{
    scoped_text state = place_workspace_state(workspace);
    scoped_text shared = place_broker_state();
    cJSON *request = json_typed(type);

    workspace_request_path(request, "workspace", workspace);
    workspace_request_path(request, "home", place_home());
    workspace_request_path(request, "state", state);
    workspace_request_path(request, "shared", shared);
    if (undo_mb)
        json_set_integer(request, "undo_mb", (int64_t)undo_mb);
    return request;
}
