#include "isa/shared.h"

#include "simd/portable.h"

#include "ops/kernels.h"

const softmax_c::InstructionSet softmax_c::kPortable = softmax_c::make_instruction_set("portable");
