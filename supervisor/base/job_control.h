#pragma once

#include "common/job_control.h"
