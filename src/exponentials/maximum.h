// The maximum of each row, and `where`, which is applied in the same pass.
#pragma once

#include "tiling/rows.h"

namespace softmax_c {
namespace {

template <bool kMasked, class T>
void find_max(const Tile<T>& tile, PerRow<T>& maxima, Strips<T> input, Strips<std::uint8_t> mask,
              Strips<T> masked) {
  const Vec<T> absent(-kInfinity<T>);
  const Lookahead next_mask = kMasked ? tile.next_tile(kMask) : Lookahead{};
  tile.reduce(
      [=](auto strip) {
        Vec<T> highest = absent;
        strip.each_overlapping(strip.of(input), [&](auto at) {
          auto x = at.padded(at.load(strip.of(input)), absent);
          if constexpr (kMasked) {
            strip.prefetch_bytes(next_mask, at);
            x = select(at.load_flags(strip.of(mask)), x, absent);
            at.store(strip.of(masked), x);
          }
          highest = max(max_of_parts(x), highest);
        });
        return highest;
      },
      Larger(), [&](RowGroup<1> group, const Vec<T>& highest) { maxima.set(group, highest); });
}

// From here on, the tile's input is -inf wherever the mask is false. A NaN may be missed, and with
// it its neighbours; its exponential makes the row NaN all the same.
template <class T>
SC_SHARED void find_max(Tile<T>& tile, PerRow<T>& maxima) {
  const Strips<T> input = tile.read(kInput);
  if (!tile.has(kMask)) return find_max<false>(tile, maxima, input, {}, {});
  find_max<true>(tile, maxima, input, tile.template read<std::uint8_t>(kMask), tile.edit_input());
}

// For a sweep after the reduction. A whole tile has been masked by then; a segment has to be masked
// again.
template <class T>
void reapply_mask(Tile<T>& tile) {
  if (tile.whole() || !tile.has(kMask)) return;
  PerRow<T> unused;
  find_max(tile, unused);
}

// A NaN row turns its masked entries into NaN too. This gives them their value back.
template <class T>
SC_SHARED void fill_masked(Tile<T>& tile, T value) {
  if (!tile.has(kMask)) return;
  const auto mask = tile.template read<std::uint8_t>(kMask);
  const auto output = tile.destination(kOutput);
  tile.each([=](auto strip) {
    T* const out = strip.of(output);
    strip.template each<1>([&](auto at) {
      at.store(out, select(at.load_flags(strip.of(mask)), at.load(out), Vec<T>(value)));
    });
  });
}

}  // namespace
}  // namespace softmax_c
