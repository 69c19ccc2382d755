// Writes an output that is a formula of the terms, whether they were kept or are evaluated again.
#pragma once

#include "exponentials/maximum.h"
#include "exponentials/totals.h"

namespace softmax_c {
namespace {

// Multiplies a segment's kept terms by the power of two that gives them the offset of their row's
// maximum. Returns false if there is no such power, and they have to be evaluated again.
template <class T>
SC_SHARED bool move_to_offset_of_row(const Tile<T>& tile, const Exp<T>& exp,
                                     const Totals<T>& totals) {
  using V = Vec<T>;
  const V highest(totals.max.values[0]);
  const V octaves = V(tile.kept_offset()) - exp.offset_that_puts(highest, kTop<T>);
  const bool is_normal = first_lane(octaves) >= std::numeric_limits<T>::min_exponent;  // not NaN
  if (!is_normal || !exp.is_unshifted(highest)) return false;
  // Terms that would turn subnormal become 0 first, since such products are slow on Intel CPUs.
  const V least = two_to_the(max(V(0), -octaves)) * V(std::numeric_limits<T>::min());
  tile.along([kept = tile.terms(), power = two_to_the(octaves), least,
              next = tile.next_tile(kOutput)](auto strip) {
    strip.each_long([&](auto at) {
      strip.prefetch(next, at);
      const auto terms = at.load(strip.of(kept));
      at.store(strip.of(kept), select(terms < least, V(0), terms) * power);
    });
  });
  return true;
}

// In a sweep after the reduction, fills the tile's output from its terms. formula_for(Strip)
// returns a function of the terms.
template <class T, class FormulaFor>
void write_from_terms(Tile<T>& tile, const Exp<T>& exp, const Totals<T>& totals,
                      const FormulaFor& formula_for) {
  if (tile.whole() || (tile.keeps_terms() && move_to_offset_of_row(tile, exp, totals))) {
    return tile.write([=, kept = tile.terms()](auto strip) {
      return [formula = formula_for(strip), terms = strip.of(kept)](auto at) {
        return formula(at.load(terms));
      };
    });
  }
  reapply_mask(tile);
  const Strips<T> input = tile.read(kInput);
  const Lookahead next_input = tile.next_tile(kInput);
  const Lookahead next_output = tile.streams() ? next_input : tile.to_write(true);
  tile.write([=, &totals](auto strip) {
    return
        [=, formula = formula_for(strip), offset = exp.offset_for(strip.of(totals.max))](auto at) {
          strip.prefetch(next_input, at);
          strip.prefetch(next_output, at);
          return formula(exp.template term<false>(at.load(strip.of(input)), offset));
        };
  });
}

}  // namespace
}  // namespace softmax_c
