// (x - max) / temperature - log1p(others / winner).
#pragma once

#include "exponentials/exponentials.h"
#include "exponentials/lone_row.h"

namespace softmax_c {
namespace {

template <class T>
struct LogSoftmax {
  static constexpr Tiling kTiling = kHeavyRows;
  using Parameters = TemperatureOnly;
  using Tally = NoTally;
  Exponentials<T, kForLogarithm> exponentials;

  LogSoftmax(const Call&, const Parameters& parameters) : exponentials(parameters.temperature) {}

  void operator()(Rows<T>& rows, Tally&) const {
    Totals<T> totals;
    exponentials.template reduce<false>(rows, totals, kAnyOffset);

    PerRow<T> winners;  // their log-probabilities
    bool undefined = false;
    rows.each([&](auto group) {
      const auto winner = exponentials.summary(totals, group).log_confidence();
      winners.set(group, winner);
      undefined |= any(winner != winner);
    });

    rows.sweep([&](Tile<T>& tile) {
      reapply_mask(tile);
      const Strips<T> input = tile.read(kInput);
      const Vec<T> inverse_temperature = exponentials.inverse_temperature();
      tile.write([=, &totals, &winners](auto strip) {
        const LogScale<T> scale(strip.of(totals.max), strip.of(winners), inverse_temperature);
        return [scale, x = strip.of(input)](auto at) { return scale(at.load(x)); };
      });
      if (undefined) fill_masked(tile, -kInfinity<T>);
      tile.commit(kOutput);
    });
  }

  SC_PASS bool run_tiny(const Call& call) const {
    LoneRow<T, kForLogarithm> row;
    if (!row.sum(call, exponentials.exp())) return false;
    const LogScale<T> scale(row.summary.max, row.summary.log_confidence(),
                            exponentials.inverse_temperature());
    row.write(call, [&](const Vec<T>& x, const Vec<T>&) { return scale(x); });
    return true;
  }
};

}  // namespace
}  // namespace softmax_c
