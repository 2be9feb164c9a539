#pragma once

#include "common/work.h"
