// A row's totals as they pass from one call to the next: see ChunkParameters.
#pragma once

#include "exponentials/exponentials.h"

namespace softmax_c {
namespace {

template <class T>
SC_SHARED void read_totals(const Rows<T>& rows, const Slot (&slots)[3], const Exp<T>& exp,
                           Totals<T>& totals) {
  totals = {};  // for the lanes without a row
  rows.read(slots[0], totals.max);
  rows.read(slots[1], totals.sum.hi);
  rows.read(slots[2], totals.sum.lo);
  rows.template each<1>([&](RowGroup<1> group) {
    const Vec<T> max = totals.max.get(group);
    const TwoPart<T> winner = {exp.winner(max).hi,
                               exp.precise_winner_lo(max, exp.offset_for(max).rounder)};
    const TwoPart<T> unit = scaled(winner, Vec<T>(kPowerOfTwo<T, -kBoost<T>>));
    totals.winner.set(group, winner);
    totals.sum.set(group, normalized(totals.sum.get(group) * unit));
  });
}

template <class T>
void write_totals(const Rows<T>& rows, const Slot (&slots)[3],
                  const Exponentials<T, kForLogsumexp>& exponentials, const Totals<T>& totals) {
  TwoPartPerRow<T> odds;
  rows.template each<1>([&](RowGroup<1> group) {
    odds.set(group, exponentials.summary(totals, group).boosted_odds());
  });
  rows.write(slots[0], totals.max);
  rows.write(slots[1], odds.hi);
  rows.write(slots[2], odds.lo);
}

}  // namespace
}  // namespace softmax_c
