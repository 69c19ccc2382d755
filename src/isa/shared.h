// What all instruction sets have in common. It comes before a set is turned on: see compiler.h.
#pragma once

#include "core/compiler.h"
#include "core/dispatch.h"
#include "core/pool.h"
#include "core/scratch.h"
#include "ops/operations.h"
#include "tiling/plan.h"
