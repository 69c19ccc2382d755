// The elementwise operations.
#pragma once

// clang-format off
#define SC_SIGMOID_OPERATIONS(X) \
  X(Sigmoid, NoParameters) \
  X(LogSigmoid, NoParameters) \
  X(Exponential, NoParameters)
// clang-format on
