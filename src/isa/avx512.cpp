#include "isa/shared.h"

#ifdef SC_X86_64
#if defined(__GNUC__) && !defined(__clang__)
// GCC 12 warns about the deliberately undefined registers in its own AVX-512 header.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#include <immintrin.h>
#pragma GCC diagnostic pop
#else
#include <immintrin.h>
#endif

SC_BEGIN_ISA("avx2,fma,f16c,avx512f,avx512bw,avx512dq,avx512vl")
#include "simd/avx512.h"

#include "ops/kernels.h"

const softmax_c::InstructionSet softmax_c::kAvx512 = softmax_c::make_instruction_set("avx512");
SC_END_ISA
#endif
