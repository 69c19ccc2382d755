// The terms and sums of a tile of short strips.
//
// A loop over a few vectors spends much of its time on starting, on its last partial vector, and on
// waiting for its sum. So here exp runs over the whole tile as one flat array, and a second, light
// pass adds up each strip. The bits are those of sum_terms().
#pragma once

#include "exponentials/lane_totals.h"
#include "exponentials/offsets.h"
#include "tiling/tile.h"

namespace softmax_c {
namespace {

template <class T>
class FlatTerms {
  using V = Vec<T>;
  static constexpr int W = kLanes<T>;

 public:
  // With `keeps`, the terms are left in tile.terms().
  SC_SHARED FlatTerms(const Tile<T>& tile, Strips<T> input, bool keeps)
      : tile_(tile), input_(input), terms_(keeps ? tile.terms() : tile.spare()), keeps_(keeps) {}

  // A tile of very few strips gains less than the further passes cost.
  bool applies() const {
    return tile_.has_short_strips() && tile_.strips() >= 4 && tile_.is_dense(input_) &&
           tile_.is_dense(terms_);
  }

  // With one offset for all rows. With kFindsMax, it returns the largest entry of the tile.
  template <bool kFindsMax>
  SC_PASS T evaluate(const Exp<T>& given_exp, const ExponentOffset<T>& given_offset) const {
    const Exp<T> exp = given_exp;
    const ExponentOffset<T> offset = given_offset;
    V highest(-kInfinity<T>);
    each([&](auto, auto at, const auto& x) {
      if constexpr (kFindsMax) {
        // One by one, so that a NaN cannot hide an entry of another row.
        const auto live = at.padded(x, highest);
        SC_UNROLL(i, decltype(at)::kVectors, highest = max(live[i], highest));
      }
      return exp.template term<true>(x, offset);
    });
    return largest_lane(highest);
  }

  // With each row's own offset, which must not be shifted. It is first copied to each entry.
  SC_PASS void evaluate(const Exp<T>& given_exp, const ExponentOffsets<T>& offsets) const {
    const Exp<T> exp = given_exp;
    const Strips<T> rounders = tile_.spare();
    tile_.each([rounders, &offsets](auto strip) {
      const V rounder = strip.of(offsets.rounder);
      T* const to = strip.of(rounders);
      strip.each_overlapping(to, [&](auto at) {
        Vec<T, decltype(at)::kVectors> copies;
        SC_UNROLL(i, decltype(at)::kVectors, copies.part[i] = rounder.part[0]);
        at.store(to, copies);
      });
    });
    each([&](auto run, auto at, const auto& x) {
      const auto rounder = at.load(rounders.first + run.index * run.length);
      return exp.template term<true>(x, exp.offset_with(rounder));
    });
  }

  // Sets each row's sum and, with kWinnerApart, its winner.
  template <bool kWinnerApart>
  SC_SHARED void add_up(Totals<T>& totals) const {
    tile_.reduce(
        [terms = terms_](auto strip) { return add_strip<kWinnerApart>(strip, strip.of(terms)); },
        Plus(), [&](RowGroup<1> group, const auto& found) { found.store(group, totals); });
  }

 private:
  // Stores term_of(Strip, At, x) for the whole tile.
  template <class TermOf>
  SC_INLINE void each(const TermOf& term_of) const {
    const Index runs = tile_.runs(), length = tile_.strips() * tile_.strip_length() / runs;
    const Strips<T> input = {input_.first, length}, terms = {terms_.first, length};
    const Lookahead next_input = tile_.next_tile(kInput).by_runs();
    const Lookahead next_output = tile_.next_output(keeps_).by_runs();
    for (Strip<T, false> run{0, length}; run.index < runs; ++run.index) {
      run.each_long([&](auto at) {
        run.prefetch(next_input, at);
        run.prefetch(next_output, at);
        at.store(run.of(terms), term_of(run, at, at.load(run.of(input))));
      });
    }
  }

  const Tile<T>& tile_;
  const Strips<T> input_, terms_;
  const bool keeps_;
};

}  // namespace
}  // namespace softmax_c
