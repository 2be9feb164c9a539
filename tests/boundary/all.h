/* tests/boundary/all.h: every table, for the tests and the fuzzer. */
#pragma once

#include "supervisor/boundary/boundary.h"

UNUSED static const struct boundary *const all_boundaries[] = {
    &frontend_boundary, &proxy_boundary,  &login_boundary,
    &dial_boundary,     &model_boundary,  &guardian_boundary,
    &survey_boundary,   &broker_boundary, &review_boundary,
    &zygote_boundary,   &init_boundary,   &hook_boundary,
    &identity_boundary, &policy_boundary, &settings_boundary,
    &control_boundary,  &exec_boundary,   NULL};
