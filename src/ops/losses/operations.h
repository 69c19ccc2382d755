// The operations of the losses and of the checks that precede them, and their parameters.
#pragma once

#include "core/call.h"
#include "ops/losses/unbounded.h"

namespace softmax_c {

// The label whose rows count for nothing, if there is one.
struct IgnoreIndex {
  bool given;
  std::int64_t label;
};

// A summed or averaged loss.
struct ReducedLoss {
  double float64;
  float float32;

  void set(Unbounded sum, Unbounded divisor) {
    float64 = (sum / divisor).rounded();
    float32 = static_cast<float>(float64);
  }
};

// An array with a weight for each class. `data` is null if there is none.
struct ClassWeights {
  const char* data;
  Index step;
  ElementType type;
};

// For a chunk of a Dask array that holds only some classes of its rows. Its loss is that of the
// shares on those classes. It has no gradient.
struct RowsOfChunk {
  // Of the whole rows, with one value for each: see ChunkParameters.
  static constexpr Slot kTotals[] = {kElementSlot2, kElementSlot3, kRowSlot2};
  static constexpr Slot kLiveClasses = kRowSlot3;  // if a mask makes them fewer than `classes`
  bool are_split;
  std::int64_t classes;        // of the whole rows
  std::int64_t first_class;    // the label of the chunk's first column
  ClassWeights class_weights;  // by label
};

struct CrossEntropyParameters {
  static constexpr Slot kDistribution = kElementSlot0;
  static constexpr Slot kClassWeight = kElementSlot1;
  static constexpr Slot kLabel = kRowSlot0;
  static constexpr Slot kSampleWeight = kRowSlot1;
  double temperature;
  double smoothing;
  IgnoreIndex ignore_index;
  // No row of the distribution sums to over 2^target_exponent, and no class weight is over
  // 2^class_exponent. See ops/losses/spread.h.
  int target_exponent, class_exponent;
  RowsOfChunk chunk;
  Unbounded divisor;       // of the summed loss and of the gradient
  ReducedLoss loss;        // the result, unless the call has a kRowResult
  Unbounded sum;           // that result before its division
  bool has_invalid_label;  // a result too: whether a label was invalid, and its row left out

  std::int64_t classes(const Call& call) const {
    return chunk.are_split ? chunk.classes : call.axis.total();
  }
};

struct BinaryCrossEntropyParameters {
  static constexpr Slot kTarget = kElementSlot0;
  static constexpr Slot kPosWeight = kElementSlot1;
  static constexpr Slot kSampleWeight = kElementSlot2;
  static constexpr Slot kLosses = kElementSlot3;
  int weight_exponent;  // an even number: the sample weights are divided by 2^weight_exponent
  Unbounded divisor;    // of the summed loss and of the gradient, before that division
  ReducedLoss loss;     // the result, unless the call has kLosses
};

// The values in kInput, which is a single row.
struct SurveyParameters {
  bool wants_details;  // least_positive and is_binary
  Index copies;        // how often each value counts in the total; 0 if none is wanted
  // The results. The others mean nothing unless is_finite.
  bool is_finite, has_negative, is_binary;
  double largest, least_positive;
  Unbounded total;
};

// The labels in kInput, which is a single row.
struct ScanLabelsParameters {
  static constexpr Slot kSampleWeight = kElementSlot0;
  std::int64_t classes;
  IgnoreIndex ignore_index;
  ClassWeights class_weights;
  // The results.
  Index first_invalid;           // its place in the order of memory, or -1
  Unbounded total_weight;        // of the rows that are not ignored
  double largest_sample_weight;  // of those rows
};

// The rows of a distribution in kInput. A one-hot row gets its label, and a row of zeros -1.
struct FindLabelsParameters {
  static constexpr Slot kLabel = kRowResult;  // int64
  bool has_zero_rows, has_other_rows;         // the results
};

}  // namespace softmax_c

// clang-format off
#define SC_LOSSES_OPERATIONS(X) \
  X(CrossEntropy, CrossEntropyParameters) \
  X(BinaryCrossEntropy, BinaryCrossEntropyParameters) \
  X(Survey, SurveyParameters) \
  X(FindLabels, FindLabelsParameters) \
  X(ScanLabels, ScanLabelsParameters)
// clang-format on
