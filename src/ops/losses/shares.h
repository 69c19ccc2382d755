// The shares that a distribution or label smoothing spreads over the classes of a row:
//   share = class_weight ((1 - smoothing) target + smoothing / classes),
// where only the classes that take part are counted and get the second term.
//
// They are carried boosted: scaled by a power of two that brings the largest possible sum of a
// row's shares to 2^kBoost. So neither huge class weights overflow, nor tiny targets underflow.
#pragma once

#include "exponentials/maximum.h"
#include "math/exp.h"
#include "ops/losses/factor.h"
#include "tiling/rows.h"

namespace softmax_c {
namespace {

template <class T>
class Shares {
  using V = Vec<T>;
  using Parameters = CrossEntropyParameters;

 public:
  Shares() = default;
  SC_SHARED Shares(const Call& call, const Parameters& parameters)
      : classes_(parameters.labels.classes),
        has_live_classes_(call.data[Parameters::kLiveClasses]),
        masks_smoothing_(call.data[kMask] && parameters.smoothing != 0),
        class_scale_(Unbounded(1, -parameters.class_exponent)) {
    const double boost =
        Unbounded(kPowerOfTwo<double, kBoost<T>>, -parameters.target_exponent).rounded();
    kept_ = (1 - parameters.smoothing) * boost;
    smoothed_ = parameters.smoothing * boost;
    of_label_ = Factor<double>(Unbounded(kept_, -parameters.class_exponent));
  }

  // The boosted share that a label has beside the smoothed one.
  SC_INLINE Vec<double> of_label(const Vec<double>& class_weight) const {
    return of_label_.times(class_weight);
  }

  // Each row's smoothing / classes, boosted.
  SC_SHARED void divide_smoothing(const Rows<T>& rows, PerRow<T>& even_shares) const {
    const V unmasked(static_cast<T>(smoothed_ / static_cast<double>(classes_)));
    rows.template each<1>([&](RowGroup<1> group) { even_shares.set(group, unmasked); });
    if (!has_live_classes_) return;
    rows.read(Parameters::kLiveClasses, even_shares);
    rows.template each<1>([&](RowGroup<1> group) {
      even_shares.set(group, V(static_cast<T>(smoothed_)) / max(V(1), even_shares.get(group)));
    });
  }

  // Returns a function of Strip, which returns one from At to boosted shares.
  SC_INLINE auto in(Tile<T>& tile, const PerRow<T>& even_shares) const {
    const Strips<T> targets = tile.read(Parameters::kDistribution);
    const Strips<T> class_weights = tile.read(Parameters::kClassWeight);
    const Strips<std::uint8_t> mask =
        masks_smoothing_ ? tile.template read<std::uint8_t>(kMask) : Strips<std::uint8_t>{};
    return [=, kept = static_cast<T>(kept_), class_scale = class_scale_, &even_shares](auto strip) {
      return [=, even_share = strip.of(even_shares)](auto at) {
        Vec<T, decltype(at)::kVectors> share;
        SC_UNROLL(i, decltype(at)::kVectors, share.part[i] = even_share.part[0]);
        if (mask.first) share = keep(at.load_flags(strip.of(mask)), share);
        if (targets.first) share = fma(at.load(strip.of(targets)), V(kept), share);
        if (class_weights.first)
          share = share * class_scale.times(at.load(strip.of(class_weights)));
        return at.padded(share, V(0));
      };
    };
  }

 private:
  std::int64_t classes_;
  bool has_live_classes_, masks_smoothing_;
  Factor<T> class_scale_;
  Factor<double> of_label_;
  double kept_, smoothed_;
};

// Each row's sums over its boosted shares.
template <class T>
class ShareSums {
  using V = Vec<T>;
  enum { kMass, kGaps };
  using Record = Reduced<T, 2>;

 public:
  static constexpr int kLowering = kBoost<T> + 8;

  SC_INLINE TwoPart<T> mass(RowGroup<1> group) const { return found_[group].sums[kMass]; }
  // sum(share (max - x))
  SC_INLINE TwoPart<T> gaps(RowGroup<1> group) const { return found_[group].sums[kGaps]; }
  // The same divided by 2^kLowering, which no finite logits overflow.
  SC_INLINE TwoPart<T> lowered_gaps(RowGroup<1> group) const { return lowered_[group].sums[kGaps]; }

  // Without `maxima`, each segment goes by its own. Whole rows must have been masked.
  SC_SHARED void find(Rows<T>& rows, const Shares<T>& shares, const PerRow<T>& even_shares,
                      const PerRow<T>* maxima) {
    rows.reduce(
        *this,
        [&](Tile<T>& tile, ShareSums& part) {
          if (!tile.whole()) find_max(tile, part.maxima_);
          if (maxima && !tile.whole()) part.maxima_ = *maxima;
          part.sum_tile(tile, shares, even_shares, maxima ? *maxima : part.maxima_);
        },
        [&](ShareSums& into, const ShareSums& part) { into.merge(rows, part); });
  }

 private:
  SC_SHARED void sum_tile(Tile<T>& tile, const Shares<T>& shares, const PerRow<T>& even_shares,
                          const PerRow<T>& maxima) {
    sum(tile, shares, even_shares, maxima, 1, found_);
    bool overflowed = false;
    for (RowGroup<1> group{0}; group.first < tile.rows(); group.first += kLanes<T>) {
      overflowed |= any(gaps(group).hi - gaps(group).hi != V(0));
      lowered_[group].sums[kGaps] = scaled(gaps(group), V(kLowered));
    }
    if (overflowed) sum(tile, shares, even_shares, maxima, kLowered, lowered_);
  }

  // Takes in another segment. The one with the lower maximum has all its gaps widened.
  SC_SHARED void merge(const Rows<T>& rows, const ShareSums& other) {
    rows.template each<1>([&](RowGroup<1> group) {
      const V own = finite(maxima_.get(group)), others = finite(other.maxima_.get(group));
      const V lower = rounded(select(own < others, mass(group), other.mass(group)));
      const auto widening = [&](const V& scale) {
        return unless_zero(lower, lower * -minus_abs(own * scale - others * scale));
      };
      found_[group] = found_[group] + other.found_[group];
      found_[group].sums[kGaps] = gaps(group) + widening(V(1));
      lowered_[group].sums[kGaps] =
          lowered_gaps(group) + other.lowered_gaps(group) + widening(V(kLowered));
      maxima_.set(group, max(own, others));
    });
  }

  static constexpr T kLowered = kPowerOfTwo<T, -kLowering>;

  // From this maximum, a segment of -inf has infinite gaps and not NaN.
  static SC_INLINE V finite(const V& highest) { return max(V(-kLargest<T>), highest); }

  static SC_SHARED void sum(Tile<T>& tile, const Shares<T>& shares, const PerRow<T>& even_shares,
                            const PerRow<T>& maxima, T gap_scale, PerGroup<Record>& found) {
    const Lookahead next_targets = tile.next_tile(CrossEntropyParameters::kDistribution);
    const bool has_targets = tile.has(CrossEntropyParameters::kDistribution);
    tile.reduce(found, [=, &maxima, shares_in = shares.in(tile, even_shares),
                        logits = tile.read(kInput)](auto strip) {
      const auto shares_at = shares_in(strip);
      const V top = finite(strip.of(maxima)) * V(gap_scale);
      Record lanes = Record::of_nothing();
      strip.each_long([&](auto at) {
        if (has_targets) strip.prefetch(next_targets, at);
        const auto share = shares_at(at);
        const auto gap = fma(at.load(strip.of(logits)), V(-gap_scale), top);
        accumulate(lanes.sums[kMass], share);
        accumulate(lanes.sums[kGaps], unless_zero(share, share * gap));
      });
      return lanes;
    });
  }

  PerGroup<Record> found_, lowered_;
  PerRow<T> maxima_;
};

}  // namespace
}  // namespace softmax_c
