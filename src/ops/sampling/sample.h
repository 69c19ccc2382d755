// For each row, the first column at which the cumulative probability of the entries that the
// filters keep exceeds the row's random number.
#pragma once

#include "ops/sampling/draw_across.h"
#include "ops/sampling/draw_along.h"

namespace softmax_c {
namespace {

template <class T>
struct Sample {
  static constexpr Tiling kTiling = kSearchedRows;
  using Parameters = SampleParameters;
  struct Tally {
    bool failed = false;
    void merge(const Tally& other) { failed |= other.failed; }
  };
  Filters<T> filters;
  bool masked, has_uniforms;
  double only_uniform;

  Sample(const Call& call, const Parameters& parameters)
      : filters(parameters, call.axis.total()),
        masked(call.data[kMask] != nullptr),
        has_uniforms(call.data[Parameters::kUniform] != nullptr),
        only_uniform(parameters.uniform) {}

  // A search along a row ends in scalar code, so transposing pays off on fairly long rows.
  static Index longest_across(const Call&, const Parameters&, bool is_column) {
    return is_column ? 512 : 128;
  }

  static Index workspace_bytes(const Plan& plan, const Parameters& parameters) {
    return plan.across ? DrawAcross<T>::workspace_bytes(plan)
                       : DrawAlong<T>::workspace_bytes(plan, parameters.top_k);
  }

  void operator()(Rows<T>& rows, Tally& tally) const {
    PerRow<double> uniforms;
    for (Index row = 0; row < rows.count(); row += kLanes<T>) {  // idle lanes get a number too
      Vec<double, kLanes<T> / kLanes<double>>(only_uniform).store(uniforms.values + row);
    }
    if (has_uniforms) rows.read(Parameters::kUniform, uniforms);
    tally.failed |=
        !(rows.plan().across ? draw_across(rows, uniforms) : draw_along(rows, uniforms));
  }

  void report(const Tally& tally, Parameters& parameters) const {
    parameters.failed = tally.failed;
  }

 private:
  // These two return whether every row has a distribution.
  SC_SHARED bool draw_across(Rows<T>& rows, const PerRow<double>& uniforms) const {
    PerRow<T> columns;
    rows.sweep_in_order(0, rows.plan().length, [&](Tile<T>& tile) {
      DrawAcross<T>(rows, tile, filters).draw(uniforms, columns);
    });
    write_as<Index>(rows, kRowResult, 0, columns);
    bool failed = false;
    rows.each_line([&](const Line& line) {  // idle lanes do not count
      Strip<T, false>{0, line.rows}.template each<1>(
          [&](auto at) { failed |= any(at.load(columns.values + line.first_row) < Vec<T>(0)); });
    });
    return !failed;
  }

  SC_SHARED bool draw_along(Rows<T>& rows, const PerRow<double>& uniforms) const {
    DrawAlong<T> along(rows, filters, masked);
    bool failed = false;
    rows.each_line([&](const Line& line) {
      const Block columns = line[kRowResult];
      for (int i = 0; i < line.rows; ++i) {
        const int row = line.first_row + i;
        failed |= (*columns.at<Index>(i, 0) = along.draw(row, uniforms.values[row])) == kNoColumn;
      }
    });
    return !failed;
  }
};

}  // namespace
}  // namespace softmax_c
