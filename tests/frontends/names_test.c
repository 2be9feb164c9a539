#include "frontend/driver/agents.h"
#include "tests/frontends/common.h"

Test(names, paths_of_agents_are_checked)
{
    static const char *const good[] = {"root", "root/a", "root/a-1/B_2/c/d"};
    static const char *const bad[] = {NULL,      "",        "rooted", "root/",
                                      "root//a", "root/..", "a/b",    "root/a/b/c/d/e"};

    for (size_t i = 0; i < ARRAY_COUNT(good); i++)
        cr_assert(agent_path_is_valid(good[i]), "%s", good[i]);
    for (size_t i = 0; i < ARRAY_COUNT(bad); i++)
        cr_assert_not(agent_path_is_valid(bad[i]), "%s", bad[i]);
}
