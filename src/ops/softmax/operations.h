// The operations of softmax, log_softmax and logsumexp.
#pragma once

// clang-format off
#define SC_SOFTMAX_OPERATIONS(X) \
  X(Softmax, TemperatureOnly) \
  X(SoftmaxAndLogsumexp, TemperatureOnly) \
  X(LogSoftmax, TemperatureOnly) \
  X(Logsumexp, TemperatureOnly)
// clang-format on
