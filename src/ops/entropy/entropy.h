// log1p(others / winner) + sum(p (max - x)) / temperature. No term is negative, so nothing cancels,
// and a confident row keeps its digits.
#pragma once

#include "exponentials/exponentials.h"
#include "exponentials/row_totals.h"

namespace softmax_c {
namespace {

template <class T>
struct Entropy {
  static constexpr Tiling kTiling = kHeavyRows;
  using Parameters = TemperatureOnly;
  using Tally = NoTally;
  using V = Vec<T>;
  enum Sum {
    kTermsBelow,  // the terms of the entries that are not the maximum
    kCountBelow,  // how many those are
    kGaps,        // term (max - x) / temperature
    kSums,
  };
  Exp<T> exponential;

  Entropy(const Call&, const Parameters& parameters) : exponential(parameters.temperature) {}

  void operator()(Rows<T>& rows, Tally&) const {
    PerRow<T> maxima, results;
    find_row_maxima(rows, maxima);
    RowSums<T, kSums> sums;
    add_up(rows, maxima, sums);

    const TwoPart<T> others = in_two_parts<T>(static_cast<double>(rows.plan().length - 1));
    rows.template each<std::min(2, kSumChains)>([&](auto group) {
      const auto highest = maxima.get(group);
      const auto winner = exponential.winner(highest);
      // One maximum is the winner. Entries that tie with it count among the others.
      const auto below = sums.of[kCountBelow].get(group);
      const auto equals = max((others.hi - below.hi) + (others.lo - below.lo), V(0));
      const auto sum = sums.of[kTermsBelow].get(group) + exact_product(equals, winner.hi);
      const auto summary = summarize(highest, normalized(sum), winner);
      const auto mean_gap = normalized(sums.of[kGaps].get(group)) / normalized(sum + winner);
      const auto entropy = summary.log_total() + mean_gap;
      results.set(group, summary.if_defined(entropy.hi + entropy.lo));
    });
    write_row_sums(rows, results);
  }

 private:
  template <int N>
  static SC_INLINE Summary<T, N, true> summarize(const Vec<T, N>& highest, const TwoPart<T, N>& sum,
                                                 const TwoPart<T, N>& winner) {
    return {highest, sum, winner};
  }

  void add_up(Rows<T>& rows, const PerRow<T>& maxima, RowSums<T, kSums>& sums) const {
    sum_rows<kSumChains>(rows, sums, [&](Tile<T>& tile) {
      return [exp = exponential, &maxima, input = tile.read(kInput),
              next_input = tile.next_tile(kInput)](auto strip) {
        const V highest = strip.of(maxima);
        return [=, offset = exp.offset_for(highest)](auto at, LaneSums<T, kSums>& lanes) {
          strip.prefetch(next_input, at);
          const auto x = at.padded(at.load(strip.of(input)), V(-kInfinity<T>));
          const auto below = at.padded(x, highest) != highest;
          const auto terms = keep(below, exp.template term<false>(x, offset));
          // The limit keeps 0 * inf out of the sum.
          const auto gap = min(V(kVanishingGap<T>), (highest - x) * exp.inverse_temperature());
          accumulate(lanes.of[kTermsBelow], terms);
          accumulate(lanes.of[kGaps], terms * gap);
          lanes.of[kCountBelow].hi = count_where(below, lanes.of[kCountBelow].hi);
        };
      };
    });
  }
};

}  // namespace
}  // namespace softmax_c
