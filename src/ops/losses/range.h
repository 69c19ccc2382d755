// The rows of a cross-entropy that the vector formulas cannot hold. Where a weight or a loss is so
// small or large that a step could leave the range, they give kNotOrdinary, and that row alone is
// redone here, in Unbounded numbers. range.pxi decides which weights reach the kernel at all.
#pragma once

#include "ops/losses/loss_sum.h"
#include "ops/losses/targets.h"

namespace softmax_c {
namespace {

template <class T>
class LossRange {
  using V = Vec<T>;

 public:
  // Rounded, or kNotOrdinary:
  T coefficient;  // of a row with the weight 1
  T share_unit;   // what a boosted share of 1 stands for

  LossRange(const CrossEntropyParameters& parameters, bool spreads)
      : temperature_(parameters.temperature) {
    const int exponent = spreads ? parameters.target_exponent + parameters.class_exponent : 0;
    const Unbounded divisor = parameters.divisor * temperature_;
    // If the total weight is 0, so is the gradient.
    exact_coefficient_ = divisor.is_zero() ? divisor : Unbounded(1, exponent) / divisor;
    exact_share_unit_ = Unbounded(1, spreads ? exponent - kBoost<T> : 0);
    coefficient = if_normal(exact_coefficient_);
    share_unit = if_normal(exact_share_unit_);
  }

  // The limits of an ordinary loss before its weight. Above the first, whatever underflowed on the
  // way is far below its last digit. Below the second, a boosted gap is finite.
  static constexpr T kLeastLoss = kPowerOfTwo<T, (sizeof(T) == 4 ? -100 : -600)>;
  static constexpr T kMostLoss = kLargest<T> * kPowerOfTwo<T, -kBoost<T>> / 16;

  static SC_INLINE V if_ordinary(const V& loss, const V& gap, const V& per_gap, const V& mass) {
    const V least = V(kLeastLoss) * max(mass, max(per_gap, V(1)));
    return if_between(least, select(gap < V(kMostLoss), loss, V(kNotOrdinary<T>)), V(kMostLoss));
  }

  // Redoes those of a group's losses that are NaN. `sums` is null unless shares are spread.
  SC_SHARED void redo_losses(RowGroup<1> group, const V& max, const V& log, const V& boosted_odds,
                             const Targets<T>& targets, const ShareSums<T>* sums, PerRow<T>& losses,
                             UnboundedSum* total) const {
    for (int i = 0, row = static_cast<int>(group.first); i < kLanes<T>; ++i, ++row) {
      if (!std::isnan(losses.values[row])) continue;
      Unbounded mass(1), gap = lane(max, i) - Unbounded(targets.label_logit.values[row]);
      if (sums) {
        const Unbounded label_share(targets.label_share.values[row]);
        Unbounded gaps = lane(sums->gaps(group), i);
        if (!gaps.is_finite()) gaps = lane(sums->lowered_gaps(group), i, ShareSums<T>::kLowering);
        gap = (label_share.is_zero() ? gaps : gaps + label_share * gap) * exact_share_unit_;
        mass = (lane(sums->mass(group), i) + label_share) * exact_share_unit_;
      } else if (const T rounded_gap = static_cast<T>(gap.rounded()); std::isfinite(rounded_gap)) {
        gap = Unbounded(rounded_gap);  // as a one-hot distribution's is
      }
      // Below 2^-kBoost, log1p is the identity.
      const double odds = lane(boosted_odds, i).rounded();
      const Unbounded log1p = odds >= 1 ? lane(log, i) : Unbounded(odds, -kBoost<T>);
      const Unbounded loss =
          targets.exact_weight(row) * (mass.is_zero() ? mass : gap / temperature_ + mass * log1p);
      losses.values[row] = static_cast<T>(loss.rounded());
      if (total) total->add(loss);
    }
  }

  SC_SHARED void redo_coefficients(int count, const Targets<T>& targets,
                                   PerRow<T>& coefficients) const {
    for (int row = 0; row < count; ++row) {
      if (!std::isnan(coefficients.values[row])) continue;
      const Unbounded exact = targets.exact_weight(row) * exact_coefficient_;
      coefficients.values[row] = static_cast<T>(exact.rounded());
    }
  }

 private:
  static T if_normal(Unbounded value) {
    const double near = value.rounded();
    const bool fits = near >= std::numeric_limits<T>::min() && near <= kLargest<T>;
    return fits || value.is_zero() ? static_cast<T>(near) : kNotOrdinary<T>;
  }

  static Unbounded lane(const V& values, int index) { return lane(exactly(values), index); }
  static Unbounded lane(const TwoPart<T>& values, int index, int exponent = 0) {
    T hi[kLanes<T>], lo[kLanes<T>];
    values.hi.store(hi);
    values.lo.store(lo);
    const double high = hi[index];
    return Unbounded(std::isfinite(high) ? high + lo[index] : high, exponent);
  }

  Unbounded temperature_, exact_coefficient_, exact_share_unit_;
};

}  // namespace
}  // namespace softmax_c
