// The operations of sample and top_k, and their parameters.
#pragma once

#include "core/call.h"
#include "ops/sampling/candidates.h"

namespace softmax_c {

// kRowResult receives a column as an Index, or kNoColumn for a row without a distribution.
struct SampleParameters {
  static constexpr Slot kUniform = kRowSlot0;  // each row's random number, in [0, 1)
  double uniform;                              // the same, for a call without that array
  double temperature;
  Index top_k;  // the length of a row or more keeps all
  double top_p, min_p;
  bool failed;  // the result: whether any row has kNoColumn
};

constexpr Index kNoColumn = -1;

// Both results have k elements for each row, and their slots hold the first of them.
struct TopKParameters {
  static constexpr Slot kValues = kRowResult;  // of any floating type
  static constexpr Slot kColumns = kRowSlot0;  // of Index
  Index value_step, column_step;               // in bytes, from one element to the next
  Index k;
  double temperature;
  bool log;
};

}  // namespace softmax_c

// clang-format off
#define SC_SAMPLING_OPERATIONS(X) \
  X(Sample, SampleParameters) \
  X(TopK, TopKParameters)
// clang-format on
