// The exponential of each entry and each row's sum, in one loop. Most of a call's time goes to it,
// unless the rows are short enough for flat_terms.h.
#pragma once

#include "exponentials/lane_totals.h"
#include "exponentials/offsets.h"
#include "tiling/tile.h"

namespace softmax_c {
namespace {

// The bits of add_strip(), but each group joins the sum one call later. By then its exponentials
// are done, so the additions do not wait in the CPU's scheduler, which the next group needs.
template <class T>
class DelayedSum {
 public:
  SC_INLINE DelayedSum() : sum_(exactly(Vec<T>(0))), waiting_(0) {}

  template <int N>
  SC_INLINE void add(const Vec<T, N>& terms) {
    sum_ = total();
    waiting_ = Pairs(0);
    const auto pairs = pair_sums(terms);
    SC_UNROLL(i, (N + 1) / 2, waiting_.part[i] = pairs.part[i]);
  }

  SC_INLINE TwoPart<T> total() const {
    TwoPart<T> sum = sum_;
    add_exactly(sum, waiting_);
    return sum;
  }

 private:
  using Pairs = Vec<T, kSumGroup / 2>;
  TwoPart<T> sum_;
  Pairs waiting_;
};

// Sets each row's sum, and:
//   with kKeep, leaves the terms in tile.terms();
//   with kWinnerApart, sets totals.winner to the largest term, and leaves that out of the sum;
//   with kFindsMax, sets `maxima`.
// Only the loop that keeps the terms without kWinnerApart can apply a `mask` itself.
// No bit of a result depends on kKeep or kFindsMax.
template <bool kKeep, bool kWinnerApart, bool kFindsMax, class T>
SC_SHARED void sum_terms(const Tile<T>& tile, const Exp<T>& given_exp, Strips<T> input,
                         Strips<std::uint8_t> mask, const ExponentOffsets<T>& offsets,
                         Totals<T>& totals, PerRow<T>& maxima) {
  using V = Vec<T>;
  using Lanes = LaneTotals<T, kWinnerApart, kFindsMax>;
  // exp keeps the order, so setting the largest x aside finds the maximum and the winner at once.
  constexpr bool kApartBeforeExp = kWinnerApart && !kKeep;
  const Strips<T> kept = tile.terms();
  const bool shifts = !(kKeep && kFindsMax) && offsets.are_shifted;
  const bool masks = kKeep && kFindsMax && !kWinnerApart && mask.first;
  const Lookahead next_mask = masks ? tile.next_tile(kMask) : Lookahead{};
  const Lookahead next_input = tile.next_tile(kInput);
  const bool writes_soon = tile.writes_soon();
  const Lookahead next_output = tile.next_output(kKeep);

  const auto sum_strip = [=, exp = given_exp, &offsets](auto strip) {
    const ExponentOffset<T> offset = offsets.of(strip);
    const auto load = [&](auto at) {
      strip.prefetch(next_input, at);
      if (kKeep || writes_soon) strip.prefetch(next_output, at);
      auto x = at.load(strip.of(input));
      if (masks) {
        strip.prefetch_bytes(next_mask, at);
        x = select(at.load_flags(strip.of(mask)), x, V(-kInfinity<T>));
      }
      if (shifts) x = offsets.shifted(strip, exp, x);
      return at.padded(x, V(-kInfinity<T>));
    };
    const auto terms_of = [&](auto at, const auto& x) {
      const auto terms = exp.template term<true>(x, offset);
      if constexpr (kKeep) at.store(strip.of(kept), terms);
      return terms;
    };
    Lanes lanes = {exactly(V(0)), V(0), V(-kInfinity<T>)};
    Index first = 0;
    if constexpr (kWinnerApart) {  // the winner starts out as the first vector's term
      const auto at = strip.first_vector();
      lanes.max = load(at);
      if constexpr (!kApartBeforeExp) lanes.winner = terms_of(at, lanes.max);
      first = at.lanes;
    }
    DelayedSum<T> sum;
    strip.template each<kSumGroup>(
        [&](auto at) {
          auto x = load(at);
          if constexpr (kApartBeforeExp) {
            x = all_but_largest(lanes.max, x);
          } else if constexpr (kFindsMax) {
            lanes.max = max(max_of_parts(x), lanes.max);
          }
          auto terms = terms_of(at, x);
          if constexpr (kWinnerApart && !kApartBeforeExp)
            terms = all_but_largest(lanes.winner, terms);
          sum.add(terms);
        },
        first);
    lanes.sum = sum.total();
    if constexpr (kApartBeforeExp) lanes.winner = exp.template term<true>(lanes.max, offset);
    return lanes;
  };
  tile.reduce(sum_strip, Plus(), [&](RowGroup<1> group, const Lanes& found) {
    found.store(group, totals);
    if constexpr (kFindsMax) maxima.set(group, found.max);
  });
}

}  // namespace
}  // namespace softmax_c
