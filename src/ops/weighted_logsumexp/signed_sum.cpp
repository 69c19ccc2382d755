#include "ops/weighted_logsumexp/signed_sum.h"

#include "core/compiler.h"

// Vectors of one lane let this file use the kernels' own exp, log and two-part arithmetic.
#ifndef SC_SCALAR
#define SC_SCALAR
#endif
#include "simd/portable.h"
// The SIMD layer comes first.
#include "math/exp.h"
#include "math/log1p.h"

namespace softmax_c {
namespace {

using Real = Vec<double>;
using Wide = TwoPart<double>;

constexpr double kLn2 = Fitted<double>::kLn2Head + Fitted<double>::kLn2Tail;
constexpr Term kNoTerm = {-kInfinity<double>, 0, 0, 0};

Wide weight_of(const Term& term) { return {Real(term.hi), Real(term.lo)}; }

// The weight's first part ends up near 2^kBoost, which leaves the second room to be tiny.
SC_NOINLINE Term make_term(double exponent, const Wide& weight, int scale) {
  const Wide sum = exact_sum(weight.hi, weight.lo);
  const double hi = first_lane(sum.hi), lo = first_lane(sum.lo);
  if (hi == 0) return kNoTerm;
  const int excess = std::ilogb(hi) - kBoost<double>;
  return {exponent, std::ldexp(hi, -excess), std::ldexp(lo, -excess), scale + excess};
}

// The functions below take terms that have been through make_term().

// The same value with another exponent, to a fraction of an ULP.
SC_NOINLINE Term with_exponent(const Term& term, double exponent) {
  if (term.exponent == exponent) return term;
  const Wide gap = exact_sum(Real(term.exponent), Real(-exponent));
  const int octaves = static_cast<int>(first_lane(gap.hi) / kLn2);
  const Exp<double> exp;
  const Wide factor = exp.two_part_term(gap.hi, exp.offset_at(Real(octaves)));
  const Wide corrected = {factor.hi, fma(factor.hi, gap.lo, factor.lo)};
  return make_term(exponent, weight_of(term) * corrected, term.scale + octaves);
}

// The sum keeps its exponent unless the term dwarfs it, so that it is not rounded again and again.
SC_NOINLINE Term plus(Term sum, Term term) {
  constexpr double kDwarfs = 64, kVanishes = 1100;  // in octaves
  if (sum.hi == 0) return term;
  if (term.hi == 0) return sum;
  const double octaves = (term.exponent - sum.exponent) / kLn2 + (term.scale - sum.scale);
  if (octaves > kDwarfs) std::swap(sum, term);
  if (std::abs(octaves) > kVanishes) return sum;
  term = with_exponent(term, sum.exponent);
  const int shift = term.scale - sum.scale;
  const Wide addend = {Real(std::ldexp(term.hi, shift)), Real(std::ldexp(term.lo, shift))};
  return make_term(sum.exponent, weight_of(sum) + addend, sum.scale);
}

// weight expm1(exponent - peak) exp(peak), to twice the digits of a double.
Term excess_near_peak(const Term& term, double peak) {
  if (term.exponent == peak) return kNoTerm;
  const Wide gap = exact_sum(Real(term.exponent), Real(-peak));
  // Horner's rule for 18! expm1(gap) / gap. Its coefficients are whole numbers below 2^53.
  Wide series = exactly(Real(1));
  double coefficient = 1;
  for (int n = 18; n > 1; --n) series = series * gap + Real(coefficient *= n);
  const Term factor = make_term(peak, gap, 0);
  const Wide product = weight_of(term) * weight_of(factor) * (series / exactly(Real(coefficient)));
  return make_term(peak, product, term.scale + factor.scale);
}

// A sum without rounding: a fixed-point number in base 2^24, whose digits have room for the carries
// of the longest row.
class ExactSum {
  static constexpr int kLowestBit = -1074, kDigitCount = 88, kDigitBits = 24;
  static constexpr double kBase = kPowerOfTwo<double, kDigitBits>;

 public:
  void add(double value) {
    int place = (std::ilogb(value) - kLowestBit) / kDigitBits;
    highest_ = std::max(highest_, place);
    double remaining = std::ldexp(value, -kLowestBit - place * kDigitBits);
    for (; remaining != 0; --place) {
      const auto digit = static_cast<std::int64_t>(remaining);
      digits_[place] += digit;
      remaining = (remaining - static_cast<double>(digit)) * kBase;
      lowest_ = std::min(lowest_, place);
    }
  }

  Term times_exp(double exponent) const {
    Wide sum = exactly(Real(0));
    int place = highest_ + 1;
    while (place > lowest_ && std::abs(first_lane(sum.hi)) < kPowerOfTwo<double, 900>) {
      const std::int64_t digit = digits_[--place], low = digit % (1 << kDigitBits);
      sum = scaled(sum, Real(kBase)) + Real(static_cast<double>(digit - low));
      sum = sum + Real(static_cast<double>(low));
    }
    return make_term(exponent, sum, kLowestBit + place * kDigitBits);
  }

 private:
  std::int64_t digits_[kDigitCount] = {};
  int lowest_ = kDigitCount, highest_ = -1;
};

}  // namespace

SignedSum sum_of_terms(const TermSequence& terms) {
  double peak = -kInfinity<double>, unbounded = 0;  // the sum of the infinite and NaN terms
  for (Index i = 0; i < terms.count && !std::isnan(unbounded); ++i) {
    const Term term = terms.term_at(terms.context, i);
    if (term.hi == 0) continue;
    peak = std::max(peak, term.exponent);
    if (std::isfinite(term.hi) && term.exponent < kInfinity<double>) continue;
    unbounded += term.hi * (std::isfinite(term.exponent) ? 1 : std::exp(term.exponent));
  }
  if (unbounded != 0) return {{0, unbounded, 0, 0}, kNoTerm};

  ExactSum lead;
  Term rest = kNoTerm;
  for (Index i = 0; i < terms.count; ++i) {
    const Term given = terms.term_at(terms.context, i);
    // An infinity here means that another thread changed the input. It must not become an index.
    if (given.hi == 0 || !std::isfinite(given.hi) || !std::isfinite(given.exponent)) continue;
    Term term = make_term(given.exponent, weight_of(given), given.scale);
    if (std::abs(peak - term.exponent) < kNearPeak) {
      lead.add(given.hi);
      term = excess_near_peak(term, peak);
    }
    rest = plus(rest, term);
  }
  return {lead.times_exp(peak), rest};
}

LogAndSign log_and_sign(const SignedSum& sum) {
  if (std::isnan(sum.lead.hi)) return {sum.lead.hi, sum.lead.hi};
  if (std::isinf(sum.lead.hi)) return {kInfinity<double>, std::copysign(1.0, sum.lead.hi)};
  const Term total = plus(sum.lead, sum.rest);
  if (total.hi == 0) return {-kInfinity<double>, 0};
  const double sign = std::copysign(1.0, total.hi);
  const Wide logarithm = log(scaled(weight_of(total), Real(sign)), Real(total.scale));
  return {first_lane((Real(total.exponent) + logarithm.hi) + logarithm.lo), sign};
}

Term unscaled(const Term& given) {
  constexpr int kRoomy = 900;  // the octaves on either side of 1 in which both parts are normal
  if (!std::isfinite(given.hi)) return given;
  Term term = given;
  if (std::ldexp(std::ldexp(term.hi, term.scale), -term.scale) != term.hi) {
    const auto within_range = [&](int scale) {
      return std::clamp(scale + kBoost<double>, -kRoomy, kRoomy) - kBoost<double>;
    };
    term = with_exponent(term, term.exponent + (term.scale - within_range(term.scale)) * kLn2);
    // An exponent beyond 2^60 cannot move by so little, and neither can the logarithm.
    if (std::abs(term.scale + kBoost<double>) > kRoomy + 100) term.scale = within_range(term.scale);
  }
  return {term.exponent, std::ldexp(term.hi, term.scale), std::ldexp(term.lo, term.scale), 0};
}

}  // namespace softmax_c
