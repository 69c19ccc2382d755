// What a cross-entropy knows about a batch of rows before it reads their logits.
#pragma once

#include "ops/losses/row_weights.h"
#include "ops/losses/spread.h"

namespace softmax_c {
namespace {

template <class T>
class Targets {
  using V = Vec<T>;
  using Parameters = CrossEntropyParameters;

 public:
  Labels<T> labels;  // if the call has any
  // 0 if the row is ignored, or kNotOrdinary: see exact_weight(). Where shares are spread, they
  // hold the class weights, and this does not.
  PerRow<T> weight;
  PerRow<T> label_logit;  // 0 until the pass over the logits finds it
  // Only where shares are spread, and boosted like them:
  PerRow<T> label_share;  // beside the smoothed one
  PerRow<T> floor;        // smoothing / classes

  // `spread` is null unless there is a distribution or smoothing.
  SC_INLINE Targets(const Call& call, const Parameters& parameters, const Shares<T>* spread,
                    Rows<T>& rows)
      : weighs_labels_(!spread && call.data[Parameters::kClassWeight]),
        is_weighted_(weighs_labels_ || call.data[Parameters::kSampleWeight]) {
    const bool has_labels = call.data[Parameters::kLabel];
    if (has_labels) {
      labels.read(call, rows, Parameters::kLabel, parameters.classes(call),
                  parameters.ignore_index);
    } else {
      mark_rows(rows);
    }
    for (RowGroup<1> group{0}; group.first < rows.count(); group.first += kLanes<T>) {
      weight.set(group, keep(V(-1) < labels.rounded.get(group), V(1)));
      label_logit.set(group, V(0));
      label_share.set(group, V(0));
    }
    if (spread) spread->find_floors(rows, floor);
    if (is_weighted_ || (spread && has_labels)) read_weights(call, parameters.chunk, spread, rows);
    if (parameters.chunk.are_split && has_labels) {
      keep_own_labels(call, parameters.chunk, rows.count(), spread ? label_share : weight);
    }
  }

  // Whether a weight can be other than 0 or 1.
  bool is_weighted() const { return is_weighted_; }

  // Of a row that is not ignored.
  Unbounded exact_weight(int row) const {
    return is_weighted_ ? factors_.exact_product(row) : Unbounded(1);
  }

 private:
  // As if each row had the label 0.
  SC_SHARED void mark_rows(const Rows<T>& rows) {
    rows.each_line([&](const Line& line) {
      for (int row = 0; row < line.rows; row += kLanes<T>) {
        const Mask<T> is_row = first_lanes<T>(std::min(kLanes<T>, line.rows - row));
        labels.rounded.set(RowGroup<1>{line.first_row + row}, select(is_row, V(0), V(-1)));
      }
    });
  }

  // A label that lies in another chunk has its share there.
  SC_SHARED void keep_own_labels(const Call& call, const RowsOfChunk& chunk, int count,
                                 PerRow<T>& shares) {
    labels.narrow(count, chunk.first_class, call.axis.total());
    for (RowGroup<1> group{0}; group.first < count; group.first += kLanes<T>) {
      shares.set(group, keep(V(-1) < labels.rounded.get(group), shares.get(group)));
    }
  }

  SC_SHARED void read_weights(const Call& call, const RowsOfChunk& chunk, const Shares<T>* spread,
                              const Rows<T>& rows) {
    const int count = rows.count();
    factors_.reset(count);
    if (call.data[Parameters::kLabel]) {
      constexpr Slot kSlot = Parameters::kClassWeight;
      const ClassWeights own = {call.data[kSlot], call.axis.innermost_stride(kSlot),
                                call.data[kSlot] ? call.type[kSlot] : kFloat64};
      const ClassWeights& table = chunk.are_split ? chunk.class_weights : own;
      if (table.data) look_up_weights(table, labels.values, count, factors_.of_label.values);
      if (spread) {
        fill(label_share, count,
             [&](RowGroup<1> group) { return spread->of_label(factors_.of_label.get(group)); });
        factors_.reset(count);
      }
    }
    if (!is_weighted_) return;
    if (call.data[Parameters::kSampleWeight]) {
      rows.read(Parameters::kSampleWeight, factors_.of_sample);
    }
    PerRow<T> products;
    fill(products, count,
         [&](RowGroup<1> group) { return factors_.product(group, kMostOrdinaryWeight<T>); });
    for (RowGroup<1> group{0}; group.first < count; group.first += kLanes<T>) {
      weight.set(group, unless_zero(weight.get(group), products.get(group)));
    }
  }

  // With a formula in double.
  template <class Formula>
  static SC_INLINE void fill(PerRow<T>& values, int count, const Formula& formula) {
    for (int first = 0; first < count; first += kConvertedBlock) {
      double wide[kConvertedBlock];
      for (int i = 0; i < kConvertedBlock; i += kLanes<double>) {
        formula(RowGroup<1>{first + i}).store(wide + i);
      }
      convert_block(wide, values.values + first);
    }
  }

  const bool weighs_labels_, is_weighted_;
  WeightFactors factors_;
};

}  // namespace
}  // namespace softmax_c
