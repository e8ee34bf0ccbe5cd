//===- Range.cpp - The lowest and the highest of some values --------------===//

#include "Numerics/Range.h"
#include "llvm/ADT/STLExtras.h"

#include <array>

namespace mlir::qgraph {

std::optional<Range> findExtremes(llvm::ArrayRef<float> values) {
  // One pass that vectorizes, through independent lanes. x * 0 is NaN exactly
  // when x is not finite.
  constexpr size_t kLanes = 16;
  Range range;
  if (size_t whole = values.size() - values.size() % kLanes) {
    std::array<float, kLanes> lows, highs, probes = {};
    lows.fill(range.low);
    highs.fill(range.high);
    for (size_t done = 0; done < whole; done += kLanes) {
      for (size_t lane = 0; lane < kLanes; ++lane) {
        float x = values[done + lane];
        lows[lane] = x < lows[lane] ? x : lows[lane];
        highs[lane] = x > highs[lane] ? x : highs[lane];
        probes[lane] += x * 0;
      }
    }
    if (llvm::all_of(probes, [](float probe) { return probe == 0; })) {
      range.include({*llvm::min_element(lows), *llvm::max_element(highs)});
      values = values.drop_front(whole);
    }
  }
  for (float x : values) {
    if (std::isnan(x))
      return std::nullopt;
    if (std::isfinite(x))
      range.include(x);
  }
  return range;
}

} // namespace mlir::qgraph
