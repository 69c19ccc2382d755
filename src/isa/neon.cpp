#include "isa/shared.h"

#ifdef SC_ARM64
#include <arm_neon.h>

#include "simd/neon.h"

#include "ops/kernels.h"

const softmax_c::InstructionSet softmax_c::kNeon = softmax_c::make_instruction_set("neon");
#endif
