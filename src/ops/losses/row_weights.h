// The weight of each row of a cross-entropy: its sample weight times its label's class weight.
#pragma once

#include "ops/losses/labels.h"

namespace softmax_c {
namespace {

// Within the vector formulas, NaN marks a row that has to be worked out in Unbounded numbers.
template <class T>
constexpr T kNotOrdinary = std::numeric_limits<T>::quiet_NaN();

// `value` if it lies strictly between the limits.
template <class T, int N, int M>
SC_INLINE Vec<T, N> if_between(const Vec<T, M>& least, const Vec<T, N>& value, const Vec<T>& most) {
  const Vec<T> otherwise(kNotOrdinary<T>);
  return select(least < value, select(value < most, value, otherwise), otherwise);
}

// Ordinary weights lie between this and its inverse.
template <class T>
constexpr double kMostOrdinaryWeight = sizeof(T) == 4 ? 0x1p100 : 0x1p400;

// The two factors, for up to a batch of rows.
struct WeightFactors {
  using D = Vec<double>;
  PerRow<double> of_sample, of_label;

  // Sets them to 1, to the end of the last block.
  SC_INLINE void reset(int count) {
    for (RowGroup<1> group{0}; group.first < whole_blocks(count); group.first += kLanes<double>) {
      of_sample.set(group, D(1));
      of_label.set(group, D(1));
    }
  }

  // Their product: 0 only if one of them is, and kNotOrdinary beyond `most` or its inverse.
  SC_INLINE D product(RowGroup<1> group, double most) const {
    const D sample = of_sample.get(group), label = of_label.get(group);
    return unless_zero(min(sample, label), if_between(D(1 / most), sample * label, D(most)));
  }

  Unbounded exact_product(int row) const {
    return Unbounded(of_sample.values[row]) * Unbounded(of_label.values[row]);
  }
};

}  // namespace
}  // namespace softmax_c
