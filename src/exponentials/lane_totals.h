// How a strip's terms are added up, lane by lane. Every pass that sums them follows this order, so
// a row's bits do not depend on which one it meets.
#pragma once

#include "exponentials/totals.h"
#include "tiling/reduction.h"

namespace softmax_c {
namespace {

// How many vectors a pass that sums takes at once.
constexpr int kSumGroup = kPrefersSmallCode ? 2 : 4;

// What a row's sum is for.
enum Purpose {
  kForDividing,
  // The sum then leaves out the winner's term, which would swamp the others.
  kForLogarithm,
  // The same with a winner of two parts, since adding the maximum may cancel half of the logarithm.
  kForLogsumexp,
};

// The rounded sums of neighbouring vectors. Only these are added exactly. A second rounding on the
// way would save time, but could take a result past its bound of 5 ULP.
template <class T, int N>
SC_INLINE Vec<T, (N + 1) / 2> pair_sums(const Vec<T, N>& terms) {
  Vec<T, (N + 1) / 2> pairs;
  SC_UNROLL(i, (N + 1) / 2,
            pairs.part[i] = tree_sum<(2 * i + 1 < N ? 2 : 1)>(terms, 2 * i).part[0]);
  return pairs;
}

template <class T, int N>
SC_INLINE void add_exactly(TwoPart<T>& sum, const Vec<T, N>& values, bool sum_is_zero = false) {
  const auto add = [&sum](const Vec<T>& value) {
    const TwoPart<T> total = unsigned_sum(sum.hi, value);
    sum = {total.hi, sum.lo + total.lo};
  };
  sum_is_zero ? void(sum.hi = values[0]) : add(values[0]);
  SC_UNROLL(i, N - 1, add(values[i + 1]));
}

// Keeps the largest value so far in `largest`, and returns the others, including any NaN.
template <class T, int N>
SC_INLINE Vec<T, N> all_but_largest(Vec<T>& largest, const Vec<T, N>& values) {
  Vec<T, N> rest;
  SC_UNROLL(i, N, rest.part[i] = min(largest, values[i]).part[0],
            largest = max(values[i], largest));
  return rest;
}

// A strip's totals, lane by lane. The last two fields are used only if their template flags are
// set.
template <class T, bool kWinnerApart, bool kFindsMax>
struct LaneTotals {
  TwoPart<T> sum;
  Vec<T> winner, max;

  // Once each lane holds a whole row's.
  SC_INLINE void store(RowGroup<1> group, Totals<T>& totals) const {
    totals.sum.set(group, normalized(sum));
    if constexpr (kWinnerApart) totals.winner.set(group, exactly(winner));
  }
};

template <class T, bool kWinnerApart, bool kFindsMax>
SC_INLINE auto operator+(LaneTotals<T, kWinnerApart, kFindsMax> a,
                         const LaneTotals<T, kWinnerApart, kFindsMax>& b) {
  a.sum.lo = a.sum.lo + b.sum.lo;
  add_exactly(a.sum, b.sum.hi);
  if constexpr (kWinnerApart) add_exactly(a.sum, all_but_largest(a.winner, b.winner));
  if constexpr (kFindsMax) a.max = max(a.max, b.max);
  return a;
}

template <int D, class T, bool kWinnerApart, bool kFindsMax>
SC_INLINE void exchange(LaneTotals<T, kWinnerApart, kFindsMax>& a,
                        LaneTotals<T, kWinnerApart, kFindsMax>& b) {
  exchange<D>(a.sum, b.sum);
  if constexpr (kWinnerApart) exchange<D>(a.winner, b.winner);
  if constexpr (kFindsMax) exchange<D>(a.max, b.max);
}

// The totals of a strip whose terms lie in memory.
template <bool kWinnerApart, class T, bool kAcross>
SC_INLINE LaneTotals<T, kWinnerApart, false> add_strip(const Strip<T, kAcross>& strip,
                                                       const T* stored) {
  constexpr Index kFirst = kWinnerApart ? kLanes<T> : 0;  // the winner starts as the first vector
  LaneTotals<T, kWinnerApart, false> lanes = {exactly(Vec<T>(0)), Vec<T>::load(stored), Vec<T>(0)};
  strip.template each<kSumGroup>(
      [&](auto at) {
        auto terms = at.load(stored);
        if constexpr (kWinnerApart) terms = all_but_largest(lanes.winner, terms);
        add_exactly(lanes.sum, pair_sums(terms), at.index == kFirst);
      },
      kFirst);
  return lanes;
}

}  // namespace
}  // namespace softmax_c
