// What the losses need to know about an array of targets or weights before they write anything.
#pragma once

#include "ops/losses/loss_sum.h"
#include "tiling/rows.h"

namespace softmax_c {
namespace {

// What has been seen so far, lane by lane.
template <class T>
class Findings {
  using V = Vec<T>;

 public:
  SC_INLINE Findings()
      : lowest_(0), largest_(0), least_positive_(kInfinity<T>), zeros_(0), fractions_(0) {}

  SC_PASS void look_at(const T* values, const std::uint8_t* mask, Index count,
                       const SurveyParameters& wanted) {
    Findings seen = *this;
    const Strip<T, false> strip{0, count};
    const bool wants_details = wanted.wants_details;
    const auto load = [=](auto at) {
      return mask ? keep(at.load_flags(mask), at.load(values)) : at.load(values);
    };
    strip.each_long([&](auto at) {
      const auto x = load(at);
      seen.zeros_ = seen.zeros_ | or_of_parts(x - x);
      seen.lowest_ = min(seen.lowest_, min_of_parts(x));
      seen.largest_ = max(seen.largest_, max_of_parts(x));
      if (!wants_details) return;
      const auto positive = select(V(0) < x, x, V(kInfinity<T>));
      seen.least_positive_ = min(seen.least_positive_, min_of_parts(positive));
      seen.fractions_ = seen.fractions_ | or_of_parts(x * (V(1) - x));
    });
    if (wanted.copies) strip.template each<1>([&](auto at) { seen.sum_.add(V(1), load(at)); });
    *this = seen;
  }

  void merge(const Findings& other) {
    lowest_ = min(lowest_, other.lowest_);
    largest_ = max(largest_, other.largest_);
    least_positive_ = min(least_positive_, other.least_positive_);
    zeros_ = zeros_ | other.zeros_;
    fractions_ = fractions_ | other.fractions_;
    sum_.merge(other.sum_);
  }

  SC_PASS void report(SurveyParameters& results) const {
    results.is_finite = !any(zeros_ != V(0));
    results.has_negative = any(lowest_ < V(0));
    results.is_binary = !any(fractions_ != V(0));
    results.largest = largest_lane(largest_);
    results.least_positive = -largest_lane(-least_positive_);
    if (results.copies)
      results.total = sum_.total() * Unbounded(static_cast<double>(results.copies));
  }

 private:
  template <int N>
  static SC_INLINE V min_of_parts(const Vec<T, N>& a) {
    V lowest = a[0];
    SC_UNROLL(i, N - 1, lowest = min(lowest, a[i + 1]));
    return lowest;
  }

  V lowest_, largest_, least_positive_;
  // The bits of all x - x, and of all x (1 - x). They stay 0 for finite values, and for 0 and 1.
  V zeros_, fractions_;
  WeightedSum<T> sum_;
};

template <class T>
struct Survey {
  static constexpr Tiling kTiling = kElementwise;
  using Parameters = SurveyParameters;
  using Tally = Findings<T>;
  const Parameters& wanted;

  Survey(const Call&, const Parameters& parameters) : wanted(parameters) {}

  static void report(const Tally& tally, Parameters& parameters) { tally.report(parameters); }

  void operator()(Rows<T>& rows, Tally& tally) const {
    rows.reduce(
        tally,
        [&](Tile<T>& tile, Tally& part) {
          part.look_at(tile.read(kInput).first, tile.template read<std::uint8_t>(kMask).first,
                       tile.length(), wanted);
        },
        [](Tally& into, const Tally& part) { into.merge(part); });
  }
};

}  // namespace
}  // namespace softmax_c
