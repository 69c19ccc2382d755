// The options of a draw, in the form that its passes use.
#pragma once

#include "math/exp.h"

namespace softmax_c {
namespace {

template <class T>
struct Filters {
  // Without this allowance, rounding would let top_p = 0.1 keep two of ten equal entries.
  static constexpr double kAllowance = 0x1p-44;

  Exp<T> exp;
  double temperature;
  Index top_k;  // at most the length of a row
  bool has_top_k, has_top_p, has_min_p;
  bool is_greedy;  // whether only the largest entry is kept
  double share;    // of the mass, which top_p has to reach
  T lowest_gap;    // the least x - max that min_p keeps

  Filters(const SampleParameters& parameters, Index length)
      : exp(parameters.temperature),
        temperature(parameters.temperature),
        top_k(std::min(parameters.top_k, length)),
        has_top_k(top_k < length),
        has_top_p(parameters.top_p < 1),
        has_min_p(parameters.min_p > 0),
        is_greedy(parameters.top_k == 1),
        share(parameters.top_p * (1 - kAllowance)),
        lowest_gap(has_min_p ? static_cast<T>(temperature * std::log(parameters.min_p))
                             : -kInfinity<T>) {}
};

}  // namespace
}  // namespace softmax_c
