// How the binding names a kernel. Each feature lists its own in ops/FEATURE/operations.h.
#pragma once

namespace softmax_c {

// An operation together with its parameters, which also receive its scalar results.
struct BoundOperation {
  int index;  // into an instruction set's table of kernels
  void* parameters;
};

// Binding is the only way to run an operation, so the compiler checks the parameters' type.
template <class Parameters>
struct Operation {
  int index;

  BoundOperation bind(Parameters* parameters) const { return {index, parameters}; }
};

struct TemperatureOnly {
  double temperature;
};

struct NoParameters {};

}  // namespace softmax_c
