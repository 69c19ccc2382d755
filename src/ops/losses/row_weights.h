// The weight of each row of a cross-entropy: its sample weight times its label's class weight.
#pragma once

#include "ops/losses/factor.h"
#include "ops/losses/labels.h"

namespace softmax_c {
namespace {

// The two factors, for up to a batch of rows. Their products are divided by a power of two, so that
// weights of any one scale are near 1.
class WeightFactors {
  using D = Vec<double>;

 public:
  PerRow<double> of_sample, of_label;

  // Sets them to 1, to the end of the last block.
  SC_INLINE void reset(int count, int sample_exponent, int class_exponent) {
    for (RowGroup<1> group{0}; group.first < whole_blocks(count); group.first += kLanes<double>) {
      of_sample.set(group, D(1));
      of_label.set(group, D(1));
    }
    exponent_ = sample_exponent + class_exponent;
    sample_scale_ = Factor<double>(Unbounded(1, -sample_exponent));
    class_scale_ = Factor<double>(Unbounded(1, -class_exponent));
  }

  // It is 0 only if a factor is. Where it is too small for formulas in T, it is NaN, and the row
  // has to be worked out from exact_product().
  template <class T>
  SC_INLINE D product(RowGroup<1> group) const {
    const D sample = of_sample.get(group), label = of_label.get(group);
    const D both = sample_scale_.times(sample) * class_scale_.times(label);
    const D least(sizeof(T) == 4 ? 0x1p-120 : 0x1p-400),
        too_small(std::numeric_limits<double>::quiet_NaN());
    return unless_zero(min(sample, label), select(least < both, both, too_small));
  }

  Unbounded exact_product(int row) const {
    return Unbounded(of_sample.values[row], -exponent_) * Unbounded(of_label.values[row]);
  }

 private:
  int exponent_;
  Factor<double> sample_scale_, class_scale_;
};

}  // namespace
}  // namespace softmax_c
