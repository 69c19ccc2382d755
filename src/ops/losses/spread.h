// The shares that a distribution or label smoothing spreads over the classes of a row:
//   share = class_weight ((1 - smoothing) target + smoothing / classes),
// where only the classes that take part are counted and get the second term.
//
// They are carried boosted: scaled by a power of two that brings the largest possible sum of a
// row's shares to 2^kBoost. So neither huge class weights overflow, nor tiny targets underflow.
#pragma once

#include "math/exp.h"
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
      : classes_(parameters.classes(call)),
        is_split_(parameters.chunk.are_split),
        counts_given_(call.data[RowsOfChunk::kLiveClasses]),
        counts_classes_(call.data[kMask] && parameters.smoothing != 0),
        exponent_(parameters.target_exponent + parameters.class_exponent) {
    const double boost = times_power(kPowerOfTwo<double, kBoost<T>>, -parameters.target_exponent);
    class_scale_ = times_power(1, -parameters.class_exponent);
    kept_ = (1 - parameters.smoothing) * boost;
    smoothed_ = parameters.smoothing * boost;
  }

  // A share is its boosted value times 2^(exponent() - kBoost).
  int exponent() const { return exponent_; }

  // The boosted share that a label has beside the smoothed one.
  SC_INLINE Vec<double> of_label(const Vec<double>& class_weight) const {
    return class_weight * Vec<double>(class_scale_) * Vec<double>(kept_);
  }

  // Each row's smoothing / classes, boosted.
  SC_SHARED void find_floors(Rows<T>& rows, PerRow<T>& floors) const {
    if (is_split_ ? counts_given_ : counts_classes_) return find_masked_floors(rows, floors);
    const V floor(static_cast<T>(smoothed_ / static_cast<double>(classes_)));
    for (Index row = 0; row < rows.count(); row += kLanes<T>) floors.set(RowGroup<1>{row}, floor);
  }

  // Returns a function of Strip, which returns one from At to boosted shares.
  SC_INLINE auto in(Tile<T>& tile, const PerRow<T>& floors) const {
    const Strips<T> targets = tile.read(Parameters::kDistribution);
    const Strips<T> class_weights = tile.read(Parameters::kClassWeight);
    const Strips<std::uint8_t> mask =
        counts_classes_ ? tile.template read<std::uint8_t>(kMask) : Strips<std::uint8_t>{};
    const T kept = static_cast<T>(kept_), class_scale = static_cast<T>(class_scale_);
    return [=, &floors](auto strip) {
      return [=, floor = strip.of(floors)](auto at) {
        Vec<T, decltype(at)::kVectors> share;
        SC_UNROLL(i, decltype(at)::kVectors, share.part[i] = floor.part[0]);
        if (mask.first) share = keep(at.load_flags(strip.of(mask)), share);
        if (targets.first) share = fma(at.load(strip.of(targets)), V(kept), share);
        if (class_weights.first)
          share = share * (at.load(strip.of(class_weights)) * V(class_scale));
        return at.padded(share, V(0));
      };
    };
  }

 private:
  static double times_power(double value, int exponent) {
    return Unbounded(value, exponent).rounded();
  }

  SC_SHARED void find_masked_floors(Rows<T>& rows, PerRow<T>& floors) const {
    TwoPartPerRow<T> counts = {};
    if (counts_given_) {
      rows.read(RowsOfChunk::kLiveClasses, counts.hi);
    } else {
      count_live_classes(rows, counts);
    }
    rows.template each<1>([&](RowGroup<1> group) {
      floors.set(group, V(static_cast<T>(smoothed_)) / max(V(1), rounded(counts.get(group))));
    });
  }

  static void count_live_classes(Rows<T>& rows, TwoPartPerRow<T>& counts) {
    rows.reduce(
        counts,
        [](Tile<T>& tile, TwoPartPerRow<T>& part) {
          // A tile is short enough for T to count its entries exactly.
          tile.reduce(
              [mask = tile.template read<std::uint8_t>(kMask)](auto strip) {
                V count(0);
                strip.template each_long<1>(
                    [&](auto at) { count = count_where(at.load_flags(strip.of(mask)), count); });
                return count;
              },
              Plus(), [&](RowGroup<1> group, const V& count) { part.set(group, exactly(count)); });
        },
        [&](TwoPartPerRow<T>& into, const TwoPartPerRow<T>& part) {
          rows.template each<1>(
              [&](RowGroup<1> group) { into.set(group, into.get(group) + part.get(group)); });
        });
  }

  std::int64_t classes_;
  bool is_split_, counts_given_;  // see RowsOfChunk
  bool counts_classes_;           // row by row, since a mask leaves some out
  int exponent_;
  double class_scale_, kept_, smoothed_;
};

template <class T>
struct SharesAndGaps {
  TwoPart<T> shares, gaps;

  SC_INLINE SharesAndGaps operator+(const SharesAndGaps& other) const {
    return {shares + other.shares, gaps + other.gaps};
  }
};

template <int D, class T>
SC_INLINE void exchange(SharesAndGaps<T>& a, SharesAndGaps<T>& b) {
  exchange<D>(a.shares, b.shares);
  exchange<D>(a.gaps, b.gaps);
}

// Each row's sums over its boosted shares.
template <class T>
class SpreadSums {
  using V = Vec<T>;

 public:
  TwoPartPerRow<T> shares;
  TwoPartPerRow<T> gaps;  // sum(share (max - x))
  // The same divided by 2^kLowering, which no finite logits overflow. It is used where `gaps`
  // overflows.
  TwoPartPerRow<T> lowered_gaps;
  static constexpr int kLowering = kBoost<T> + 8;

  SC_SHARED void gather(Tile<T>& tile, const Shares<T>& spread, const PerRow<T>& floors,
                        const PerRow<T>& maxima) {
    sum(tile, spread, floors, maxima, 1, gaps);
    bool overflowed = false;
    for (RowGroup<1> group{0}; group.first < tile.rows(); group.first += kLanes<T>) {
      const TwoPart<T> found = gaps.get(group);
      overflowed |= any(found.hi - found.hi != V(0));
      lowered_gaps.set(group, scaled(found, V(kLowered)));
    }
    if (overflowed) sum(tile, spread, floors, maxima, kLowered, lowered_gaps);
  }

  // Takes in another segment.
  SC_SHARED void merge(const Rows<T>& rows, const PerRow<T>& own_maxima, const SpreadSums& other,
                       const PerRow<T>& other_maxima) {
    rows.template each<1>([&](RowGroup<1> group) {
      merge(group, own_maxima.get(group), other, other_maxima.get(group));
    });
  }

 private:
  static constexpr T kLowered = kPowerOfTwo<T, -kLowering>;

  // The segment with the lower maximum has all its gaps widened.
  SC_INLINE void merge(RowGroup<1> group, const V& own_max, const SpreadSums& other,
                       const V& other_max) {
    const V own = finite(own_max), others = finite(other_max);
    const V mass = rounded(select(own < others, shares.get(group), other.shares.get(group)));
    const auto widening = [&](const V& scale) {
      return unless_zero(mass, mass * -minus_abs(own * scale - others * scale));
    };
    gaps.set(group, gaps.get(group) + other.gaps.get(group) + widening(V(1)));
    lowered_gaps.set(
        group, lowered_gaps.get(group) + other.lowered_gaps.get(group) + widening(V(kLowered)));
    shares.set(group, shares.get(group) + other.shares.get(group));
  }

  // From this maximum, a segment of -inf has infinite gaps and not NaN.
  static SC_INLINE V finite(const V& highest) { return max(V(-kLargest<T>), highest); }

  SC_SHARED void sum(Tile<T>& tile, const Shares<T>& spread, const PerRow<T>& floors,
                     const PerRow<T>& maxima, T gap_scale, TwoPartPerRow<T>& scaled_gaps) {
    const Lookahead next_targets = tile.next_tile(CrossEntropyParameters::kDistribution);
    const bool has_targets = tile.has(CrossEntropyParameters::kDistribution);
    tile.reduce(
        [=, &maxima, shares_in = spread.in(tile, floors), logits = tile.read(kInput)](auto strip) {
          const auto shares_at = shares_in(strip);
          const V top = finite(strip.of(maxima)) * V(gap_scale);
          SharesAndGaps<T> sums = {exactly(V(0)), exactly(V(0))};
          strip.each_long([&](auto at) {
            if (has_targets) strip.prefetch(next_targets, at);
            const auto share = shares_at(at);
            const auto gap = fma(at.load(strip.of(logits)), V(-gap_scale), top);
            accumulate(sums.shares, share);
            accumulate(sums.gaps, unless_zero(share, share * gap));
          });
          return sums;
        },
        Plus(),
        [&](RowGroup<1> group, const SharesAndGaps<T>& sums) {
          shares.set(group, sums.shares);
          scaled_gaps.set(group, sums.gaps);
        });
  }
};

}  // namespace
}  // namespace softmax_c
