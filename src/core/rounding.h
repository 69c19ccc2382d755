// exp and the compensated sums rely on rounding to nearest, and no result may depend on the
// caller's mode.
#pragma once

#include <cfenv>

namespace softmax_c {

// While it lives, this thread rounds to nearest.
class NearestRounding {
 public:
  NearestRounding() : switches_(!rounds_to_nearest()) {
    if (!switches_) return;
    std::fegetenv(&callers_);
    std::fesetround(FE_TONEAREST);
  }
  ~NearestRounding() {
    if (switches_) std::fesetenv(&callers_);
  }
  NearestRounding(const NearestRounding&) = delete;
  NearestRounding& operator=(const NearestRounding&) = delete;

 private:
  // Asking the C library takes several times as long as these two sums, each of which is 1 only if
  // it is not rounded away from 1.
  static bool rounds_to_nearest() {
    static const volatile float kTiny = 0x1p-30f;
    const float tiny = kTiny;
    return 1 + tiny == 1 - tiny;
  }

  const bool switches_;
  std::fenv_t callers_;
};

}  // namespace softmax_c
