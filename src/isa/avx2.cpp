#include "isa/shared.h"

#ifdef SC_X86_64
#include <immintrin.h>

SC_BEGIN_ISA("avx2,fma,f16c")
#include "simd/avx2.h"

#include "ops/kernels.h"

const softmax_c::InstructionSet softmax_c::kAvx2 = softmax_c::make_instruction_set("avx2");
SC_END_ISA
#endif
