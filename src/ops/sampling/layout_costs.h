// Chooses between the two layouts of a search at the length where they take equally long, so that a
// row that is one entry longer never takes much more time, or much less.
#pragma once

#include "tiling/rows.h"

namespace softmax_c {
namespace {

// Estimates in cycles. Only their ratios matter.
struct LayoutCosts {
  double per_vector_across;  // which holds an entry of each of several rows
  double per_vector_along;
  double per_row_along;  // the folds and the scalar code
};

// How many lanes hold a row if the rows lie across them.
template <class T>
Index busy_lanes(const Call& call) {
  const Index most = *std::max_element(call.rows.size, call.rows.size + call.rows.count);
  return std::min<Index>(most, kLanes<T>);
}

// Rows this short always lie across the lanes. A small call need not work out more than that.
constexpr Index kAlwaysAcross = 16;

// Up to `longest`, which is by default what the plan keeps in one tile.
template <class T>
Index break_even_length(const LayoutCosts& costs, Index busy_lanes, bool is_column,
                        double longest = kWholeColumnLength) {
  constexpr double kGather = 3;  // along the lanes, a column is copied an entry at a time
  const double extra_per_entry = costs.per_vector_across / static_cast<double>(busy_lanes) -
                                 costs.per_vector_along / kLanes<T> - (is_column ? kGather : 0);
  const bool breaks_even = extra_per_entry * longest > costs.per_row_along;
  const double length = breaks_even ? costs.per_row_along / extra_per_entry : longest;
  return std::max(kAlwaysAcross, static_cast<Index>(length));
}

}  // namespace
}  // namespace softmax_c
