// Maxima and sums over whole rows, whatever their layout and however many segments they have.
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

// The maxima of the input, to which this applies the mask: see find_max().
template <class T>
SC_SHARED void find_row_maxima(Rows<T>& rows, PerRow<T>& maxima) {
  reduce_maxima(rows, maxima, [](Tile<T>& tile, PerRow<T>& part) { find_max(tile, part); });
}

// Reads a second array of logits as -inf wherever the mask is false.
template <class T>
struct MaskedLogits {
  Strips<T> logits;
  Strips<std::uint8_t> mask;

  MaskedLogits(Tile<T>& tile, Slot slot)
      : logits(tile.read(slot)), mask(tile.template read<std::uint8_t>(kMask)) {}

  template <class Strip, class At>
  SC_INLINE auto load(const Strip& strip, const At& at) const {
    const Vec<T> absent(-kInfinity<T>);
    const auto x = at.padded(at.load(strip.of(logits)), absent);
    return mask.first ? select(at.load_flags(strip.of(mask)), x, absent) : x;
  }
};

// The maxima of such an array.
template <class T>
SC_SHARED void find_row_maxima(Rows<T>& rows, Slot slot, PerRow<T>& maxima) {
  reduce_maxima(rows, maxima, [slot](Tile<T>& tile, PerRow<T>& part) {
    tile.reduce(
        [logits = MaskedLogits<T>(tile, slot)](auto strip) {
          Vec<T> highest(-kInfinity<T>);
          strip.each_long(
              [&](auto at) { highest = max(max_of_parts(logits.load(strip, at)), highest); });
          return highest;
        },
        Larger(), [&](RowGroup<1> group, const Vec<T>& highest) { part.set(group, highest); });
  });
}

// 1 for a row in which any entry takes part, and 0 for one whose mask is false throughout. Their
// maxima do not tell them apart, since the entries that take part may all be -inf.
template <class T>
SC_SHARED void find_rows_with_entries(Rows<T>& rows, PerRow<T>& found) {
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

// Writes a sum over each row's entries. A row without any has come out as NaN, and gives 0.
template <class T>
SC_SHARED void write_row_sums(Rows<T>& rows, PerRow<T>& results) {
  bool undefined = false;
  rows.template each<1>(
      [&](RowGroup<1> group) { undefined |= any(results.get(group) != results.get(group)); });
  if (undefined) {
    PerRow<T> has_entries;
    find_rows_with_entries(rows, has_entries);
    rows.template each<1>([&](RowGroup<1> group) {
      results.set(group, unless_zero(has_entries.get(group), results.get(group)));
    });
  }
  rows.write(kRowResult, results);
}

// How many vectors a pass with several sums takes at once. The portable code is kept small.
constexpr int kSumChains = kPrefersSmallCode ? 1 : 4;

// Several sums that one pass takes together: first lane by lane, and then for each row.
template <class T, int kCount>
struct LaneSums {
  TwoPart<T> of[kCount];
};

template <class T, int kCount>
struct RowSums {
  TwoPartPerRow<T> of[kCount];
};

// One sum at a time, so that every count shares one copy of the tree.
template <int W, class T, int kCount>
SC_SHARED LaneSums<T, kCount> fold_rows(const LaneSums<T, kCount>* rows, int count, Plus plus) {
  LaneSums<T, kCount> totals;
  for (int i = 0; i < kCount; ++i) {
    TwoPart<T> lanes[W];
    int row = 0;
    do lanes[row] = rows[row].of[i];
    while (++row < count);
    totals.of[i] = fold_rows<W>(lanes, count, plus);
  }
  return totals;
}

// Follows find_row_maxima(). for_tile(Tile) returns a function of a Strip, which returns a function
// of At and LaneSums& that adds the terms there. If `wanted` is given, the rows that have 0 in it
// may get sums of 0.
template <int kChains, class T, int kCount, class ForTile>
void sum_rows(Rows<T>& rows, RowSums<T, kCount>& sums, const ForTile& for_tile,
              const PerRow<T>* wanted = nullptr) {
  rows.reduce(
      sums,
      [&](Tile<T>& tile, RowSums<T, kCount>& part) {
        reapply_mask(tile);
        tile.reduce(
            [for_strip = for_tile(tile), wanted](auto strip) {
              LaneSums<T, kCount> lanes;
              SC_UNROLL(i, kCount, lanes.of[i] = exactly(Vec<T>(0)));
              if (wanted && !any(strip.of(*wanted) != Vec<T>(0))) return lanes;
              const auto add = for_strip(strip);
              strip.template each_long<kChains>([&](auto at) { add(at, lanes); });
              return lanes;
            },
            Plus(),
            [&](RowGroup<1> group, const LaneSums<T, kCount>& total) {
              SC_UNROLL(i, kCount, part.of[i].set(group, total.of[i]));
            });
      },
      [&](RowSums<T, kCount>& into, const RowSums<T, kCount>& part) {
        rows.template each<1>([&](RowGroup<1> group) {
          for (int i = 0; i < kCount; ++i) {
            into.of[i].set(group, into.of[i].get(group) + part.of[i].get(group));
          }
        });
      });
}

// A double in two parts of T, in every lane.
template <class T>
SC_INLINE TwoPart<T> in_two_parts(double value) {
  const T hi = static_cast<T>(value);
  return {Vec<T>(hi), Vec<T>(static_cast<T>(value - hi))};
}

// An entry this far below its row's maximum, after the temperature, has a term of 0.
template <class T>
constexpr T kVanishingGap = 4096;

}  // namespace
}  // namespace softmax_c
