// The instruction sets, and the one way into their kernels.
#pragma once

#include "core/call.h"
#include "core/operation.h"

namespace softmax_c {

// Runs a call on at most `threads` threads. `parameters` is the operation's own struct, which also
// receives its scalar results. Returns false, with nothing written, if memory ran out.
using Kernel = bool (*)(const Call& call, void* parameters, int threads);

struct InstructionSet {
  const char* name;
  const Kernel* float32;  // in the order of ops/operations.h
  const Kernel* float64;
};

// Each is defined by its file in isa/, on the architecture that has it.
extern const InstructionSet kPortable, kAvx2, kAvx512, kNeon;

// The instruction sets that this CPU and operating system can run, best first; null past the last.
const InstructionSet* runnable_isa(int rank);

// Runs an operation's kernel for the call's compute type.
bool launch(const InstructionSet& isa, BoundOperation operation, const Call& call, int threads);

}  // namespace softmax_c
