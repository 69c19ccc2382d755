// The maximum of each row, and `where`, which is applied in the same pass.
#pragma once

#include "tiling/rows.h"

namespace softmax_c {
namespace {

// Reads an array of logits as -inf wherever the mask is false, and beyond the end of a strip.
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

// From here on, the tile's input is -inf wherever the mask is false; another slot stays as it is. A
// NaN may be missed, and with it its neighbours; its exponential makes the row NaN all the same.
template <class T>
SC_SHARED void find_max(Tile<T>& tile, PerRow<T>& maxima, Slot slot = kInput) {
  const MaskedLogits<T> input(tile, slot);
  const Strips<T> masked = slot == kInput && tile.has(kMask) ? tile.edit_input() : Strips<T>{};
  tile.reduce(
      [=](auto strip) {
        Vec<T> highest(-kInfinity<T>);
        strip.each_overlapping(strip.of(input.logits), [&](auto at) {
          const auto x = input.load(strip, at);
          if (masked.first) at.store(strip.of(masked), x);
          highest = max(max_of_parts(x), highest);
        });
        return highest;
      },
      Larger(), [&](RowGroup<1> group, const Vec<T>& highest) { maxima.set(group, highest); });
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
