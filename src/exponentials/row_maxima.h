// Maxima over whole rows, whatever their layout and however many segments they have.
#pragma once

#include "exponentials/maximum.h"

namespace softmax_c {
namespace {

// find_in(Tile, PerRow&) gives the maxima of one segment.
template <class T, class FindIn>
void reduce_maxima(Rows<T>& rows, PerRow<T>& maxima, const FindIn& find_in) {
  rows.reduce(maxima, find_in, [&](PerRow<T>& into, const PerRow<T>& part) {
    for (RowGroup<1> group{0}; group.first < rows.count(); group.first += kLanes<T>) {
      into.set(group, max(into.get(group), part.get(group)));
    }
  });
}

// The maxima of the input or a second array of logits: see find_max().
template <class T>
SC_NOINLINE void find_row_maxima(Rows<T>& rows, PerRow<T>& maxima, Slot slot = kInput) {
  reduce_maxima(rows, maxima,
                [slot](Tile<T>& tile, PerRow<T>& part) { find_max(tile, part, slot); });
}

// 1 for a row in which any entry takes part, and 0 for one whose mask is false throughout. Their
// maxima do not tell them apart, since the entries that take part may all be -inf.
template <class T>
SC_NOINLINE void find_rows_with_entries(Rows<T>& rows, PerRow<T>& found) {
  reduce_maxima(rows, found, [](Tile<T>& tile, PerRow<T>& part) {
    tile.reduce(
        [mask = tile.template read<std::uint8_t>(kMask)](auto strip) {
          if (!mask.first) return Vec<T>(1);
          Vec<T> seen(0);
          strip.template each<1>(
              [&](auto at) { seen = select(at.load_flags(strip.of(mask)), Vec<T>(1), seen); });
          return seen;
        },
        Larger(), [&](RowGroup<1> group, const Vec<T>& seen) { part.set(group, seen); });
  });
}

}  // namespace
}  // namespace softmax_c
