// The operations on rows that are split across the chunks of a Dask array, and their parameters.
#pragma once

#include "core/call.h"

namespace softmax_c {

// A row's totals pass between calls in three slots: its maximum, and the two parts of
// Summary::boosted_odds().
struct ChunkParameters {
  static constexpr Slot kTotals[] = {kRowSlot0, kRowSlot1, kRowSlot2};
  // To merge in. Such a call sees each row as a single element.
  static constexpr Slot kOtherTotals[] = {kElementSlot0, kElementSlot1, kElementSlot2};
  double temperature;
  bool logarithm;  // whether NormalizeChunk gives log-probabilities
};

}  // namespace softmax_c

// clang-format off
#define SC_DASK_CHUNKS_OPERATIONS(X) \
  X(ChunkTotals, ChunkParameters) \
  X(NormalizeChunk, ChunkParameters)
// clang-format on
