// The backward passes of softmax and log_softmax, whose input is the forward result.
//
// Both take two passes: a sum over each row, then a formula for each element. With `where`, the sum
// leaves the masked entries out, and whatever the formula gives for them is then replaced by 0.
#pragma once

#include "exponentials/maximum.h"
#include "math/exp.h"
#include "tiling/rows.h"

namespace softmax_c {
namespace {

// probs (grad - sum(grad probs)) / temperature
template <class T>
struct SoftmaxRule {
  using V = Vec<T>;
  using Sums = Reduced<T, 1>;
  static constexpr T kAbsent = 0;  // the forward result of an entry that takes no part
  static constexpr bool kHasPlainFormula = !kPrefersSmallCode;

  struct Factors {
    PerRow<T> sums;         // of grad probs
    bool are_plain = true;  // whether there is no temperature, and no large sum
  };

  // `probs` are rounded, which already costs the sum an ULP of sum(|grad| probs). So the products
  // can be rounded too, and go in four at a time.
  template <int N>
  static SC_INLINE void add(Sums& sums, const Vec<T, N>& grad, const Vec<T, N>& probs) {
    accumulate<4>(sums.sums[0], unless_zero(probs, grad * probs));
  }

  static SC_INLINE void prepare(Factors& factors, RowGroup<1> group, const Sums& sums,
                                const V& scale) {
    const V sum = rounded(sums.sums[0]);
    factors.sums.set(group, sum);
    factors.are_plain &= !any(scale != V(1)) && !any(is_large(sum));
  }

  // The same bits as formula(), with three multiplications fewer.
  template <class Strip>
  static SC_INLINE auto plain_formula(const Factors& factors, const Strip& strip) {
    return [sum = strip.of(factors.sums)](const auto& grad, const auto& probs) {
      return unless_zero(probs, probs * (grad - sum));
    };
  }

  template <class Strip>
  static SC_INLINE auto formula(const Factors& factors, const Strip& strip, const V& scale) {
    // The power of two in a large scale goes onto the probability first. That is exact even if it
    // is subnormal. The rest comes last, so that nothing overflows before the result does.
    const V before = max(binade(scale), V(1)), after = scale * inverse_of_power(before);
    // Beside a large sum, the difference is taken in halves, which cannot overflow.
    const V sum = strip.of(factors.sums);
    const Mask<T> halves = is_large(sum);
    const V part = select(halves, V(0.5), V(1));
    return [before, part, minus_sum = -sum * part, last = select(halves, after + after, after)](
               const auto& grad, const auto& probs) {
      return unless_zero(probs, probs * before * fma(grad, part, minus_sum) * last);
    };
  }

 private:
  static SC_INLINE Mask<T> is_large(const V& sum) {
    return minus_abs(sum) < V(-kPowerOfTwo<T, kBoost<T>>);
  }
};

// (grad - exp(log_probs) sum(grad)) / temperature
//
// The winner is the entry with a probability clearly above one half, if there is one. In a
// confident row its two terms cancel, so it gets the same value in the form
// (-sum(the others' grad) - expm1(log_probs) sum(grad)) / temperature.
template <class T>
struct LogSoftmaxRule {
  using V = Vec<T>;
  // The sum of grad without the winner's, the largest log-probability, and the winner's grad.
  using Sums = Reduced<T, 1, 1, 1>;
  static constexpr T kAbsent = -kInfinity<T>;
  static constexpr bool kHasPlainFormula = false;
  static constexpr T kWinnerAbove = -0.625;  // a probability of 0.535

  struct Factors {
    PerRow<T> exponent_offset, factor;  // factor = -sum(grad) 2^exponent_offset / temperature
    PerRow<T> winner_log_prob;          // NaN if the row has no winner
    PerRow<T> winner_grad, winner_result;
  };

  template <int N>
  static SC_INLINE void add(Sums& sums, const Vec<T, N>& grad, const Vec<T, N>& log_probs) {
    const auto wins = V(kWinnerAbove) < log_probs;
    accumulate<1>(sums.sums[0], select(wins, V(0), grad));  // exactly, since the terms may cancel
    sums.plain_sums[0] = sums.plain_sums[0] + tree_sum<N>(keep(wins, grad), 0);
    sums.maxima[0] = max(max_of_parts(log_probs), sums.maxima[0]);
  }

  static SC_INLINE void prepare(Factors& factors, RowGroup<1> group, const Sums& sums,
                                const V& scale) {
    const TwoPart<T> others = sums.sums[0];
    const V top = sums.maxima[0], winner_grad = sums.plain_sums[0];
    const V factor = -rounded(others + winner_grad) * scale;

    // scaled_exp() flushes subnormals. So the probabilities are lifted by 2^kRaised, and the factor
    // takes that off again, unless it is so small that a subnormal probability gives 0 anyway.
    // Log-probabilities well above 0 cannot come from log_softmax. They are scaled down instead.
    constexpr int kRaised = std::numeric_limits<T>::max_exponent / 4 * 3;
    constexpr T kSmall = kPowerOfTwo<T, kRaised + std::numeric_limits<T>::min_exponent - 1>;
    const auto lifts = minus_abs(factor) < V(-kSmall), lowers = V(16) < top;
    factors.exponent_offset.set(group, select(lowers, V(kLowered), keep(lifts, V(-kRaised))));
    factors.factor.set(group, factor * select(lowers, V(kPowerOfTwo<T, kLowered>),
                                              select(lifts, V(kPowerOfTwo<T, -kRaised>), V(1))));

    const V result = fma(expm1_near_zero(top), factor, -rounded(others) * scale);
    const V none(std::numeric_limits<T>::quiet_NaN());
    const V log_prob = select(V(kWinnerAbove) < minus_abs(top), top, none);
    factors.winner_log_prob.set(group, select(result != result, none, log_prob));
    factors.winner_grad.set(group, winner_grad);
    factors.winner_result.set(group, result);
  }

  template <class Strip>
  static SC_INLINE auto formula(const Factors& factors, const Strip& strip, const V& scale) {
    return
        [scale, offset = strip.of(factors.exponent_offset), factor = strip.of(factors.factor),
         winner_log_prob = strip.of(factors.winner_log_prob),
         winner_grad = strip.of(factors.winner_grad),
         winner_result = strip.of(factors.winner_result)](const auto& grad, const auto& log_probs) {
          const auto probs = scaled_exp(min(V(kOverflows), log_probs), offset);
          // grad - winner_grad is 0, unless the probabilities sum to more than 1 and several win.
          return select(log_probs != winner_log_prob, fma(probs, factor, grad * scale),
                        fma(grad - winner_grad, scale, winner_result));
        };
  }

 private:
  static constexpr int kLowered = 32;
  // exp(kOverflows) is far beyond the range of T, and is within it once lowered.
  static constexpr T kOverflows =
      (std::numeric_limits<T>::max_exponent + kLowered - 2) * Fitted<T>::kLn2Head;

  // Taylor's series, which is cut off below a tenth of an ULP for |x| <= -kWinnerAbove.
  static SC_INLINE V expm1_near_zero(const V& x) {
    return fma(x * x, exp_curvature<(sizeof(T) == 4 ? 8 : 15)>(x), x);
  }
};

// Neither pass prefetches these: both are limited by their loads, which prefetches compete with.
template <class T>
struct BackwardOperands {
  Strips<T> result, grad;

  SC_SHARED explicit BackwardOperands(Tile<T>& tile)
      : result(tile.read(kInput)), grad(tile.read(BackwardParameters::kUpstream)) {}
};

template <class T, class Rule>
struct Backward {
  static constexpr Tiling kTiling = kLightRows;
  using Parameters = BackwardParameters;
  using Tally = NoTally;
  using Sums = typename Rule::Sums;
  T inverse_temperature;

  Backward(const Call&, const Parameters& parameters)
      : inverse_temperature(static_cast<T>(1 / parameters.temperature)) {}

  void operator()(Rows<T>& rows, Tally&) const {
    PerGroup<Sums> sums;
    rows.has(kMask) ? add_up<true>(rows, sums) : add_up<false>(rows, sums);

    const Vec<T> scale(inverse_temperature);
    typename Rule::Factors factors;
    rows.template each<1>(
        [&](RowGroup<1> group) { Rule::prepare(factors, group, sums[group], scale); });

    if constexpr (Rule::kHasPlainFormula) {
      if (factors.are_plain) {
        return write<4>(rows,
                        [&factors](auto strip) { return Rule::plain_formula(factors, strip); });
      }
    }
    write<2>(rows, [&factors, scale](auto strip) { return Rule::formula(factors, strip, scale); });
  }

 private:
  // formula_for(Strip) returns a function of grad and the forward result.
  template <int kChains, class FormulaFor>
  static void write(Rows<T>& rows, const FormulaFor& formula_for) {
    rows.sweep([&](Tile<T>& tile) {
      const BackwardOperands<T> operands(tile);
      tile.template write<kChains>([=](auto strip) {
        return [=, formula = formula_for(strip)](auto at) {
          return formula(loaded_once(at.load(strip.of(operands.grad))),
                         loaded_once(at.load(strip.of(operands.result))));
        };
      });
      fill_masked(tile, T(0));
      tile.commit(kOutput);
    });
  }

  template <bool kMasked>
  static void add_up(Rows<T>& rows, PerGroup<Sums>& sums) {
    rows.reduce(sums, [](Tile<T>& tile) {
      return [operands = BackwardOperands<T>(tile),
              mask = tile.template read<std::uint8_t>(kMask)](auto strip) {
        const Vec<T> absent(Rule::kAbsent);
        Sums total = Sums::of_nothing();
        strip.template each_long<kMasked ? 1 : 4>([&](auto at) {
          auto grad = loaded_once(at.load(strip.of(operands.grad)));
          auto result = at.padded(loaded_once(at.load(strip.of(operands.result))), absent);
          if constexpr (kMasked) {
            const auto live = at.load_flags(strip.of(mask));
            grad = keep(live, grad);
            result = select(live, result, absent);
          }
          Rule::add(total, grad, result);
        });
        return total;
      };
    });
  }
};

template <class T>
using SoftmaxBackward = Backward<T, SoftmaxRule<T>>;
template <class T>
using LogSoftmaxBackward = Backward<T, LogSoftmaxRule<T>>;

}  // namespace
}  // namespace softmax_c
