//===- Observer.cpp - Streaming statistics of one site --------------------===//

#include "Calibrate/Observer.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringRef.h"

#include <array>
#include <cmath>

namespace mlir::qgraph {

Observer::~Observer() = default;

namespace {
class MinMaxObserver final : public Observer {
public:
  bool observe(llvm::ArrayRef<float> values) override {
    // One pass that vectorizes, through independent lanes. x * 0 is NaN exactly
    // when x is not finite.
    constexpr size_t kLanes = 16;
    std::array<float, kLanes> lows, highs, probes = {};
    lows.fill(low);
    highs.fill(high);
    size_t done = 0;
    for (; done + kLanes <= values.size(); done += kLanes) {
      for (size_t lane = 0; lane < kLanes; ++lane) {
        float x = values[done + lane];
        lows[lane] = x < lows[lane] ? x : lows[lane];
        highs[lane] = x > highs[lane] ? x : highs[lane];
        probes[lane] += x * 0;
      }
    }
    if (llvm::all_of(probes, [](float probe) { return probe == 0; })) {
      low = *llvm::min_element(lows);
      high = *llvm::max_element(highs);
      values = values.drop_front(done);
    }
    for (float x : values) {
      if (std::isnan(x))
        return false;
      if (std::isfinite(x)) {
        low = std::min(low, x);
        high = std::max(high, x);
      }
    }
    return true;
  }

  std::pair<float, float> getRange() const override {
    return low <= high ? std::pair(low, high) : std::pair(0.0F, 0.0F);
  }

private:
  float low = INFINITY, high = -INFINITY;
};
} // namespace

std::unique_ptr<Observer> Observer::create(llvm::StringRef name) {
  if (name.equals_insensitive("minmax"))
    return std::make_unique<MinMaxObserver>();
  return nullptr;
}

} // namespace mlir::qgraph
