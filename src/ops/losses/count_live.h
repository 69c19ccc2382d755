// Counts the classes of each row that a mask leaves in.
#pragma once

#include "tiling/rows.h"

namespace softmax_c {
namespace {

// T has to hold the number of classes exactly.
template <class T>
struct CountLive {
  static constexpr Tiling kTiling = kReducedRows;
  using Parameters = CountLiveParameters;
  using Tally = NoTally;
  using Count = Reduced<T, 0, 0, 1>;
  T copies;

  CountLive(const Call&, const Parameters& parameters)
      : copies(static_cast<T>(parameters.copies)) {}

  void operator()(Rows<T>& rows, Tally&) const {
    PerGroup<Count> found;
    rows.reduce(found, [](Tile<T>& tile) {
      return [mask = tile.template read<std::uint8_t>(kMask)](auto strip) {
        Count lanes = Count::of_nothing();
        strip.each_long([&](auto at) {
          lanes.plain_sums[0] =
              lanes.plain_sums[0] + count_where(at.load_flags(strip.of(mask)), Vec<T>(0));
        });
        return lanes;
      };
    });
    PerRow<T> counts;
    rows.template each<1>(
        [&](RowGroup<1> group) { counts.set(group, found[group].plain_sums[0] * Vec<T>(copies)); });
    rows.write(kRowResult, counts);
  }
};

}  // namespace
}  // namespace softmax_c
