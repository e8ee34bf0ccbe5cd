//===- Suggestion.h - Naming what the user probably meant -------*- C++ -*-===//

#ifndef QGRAPH_LIB_ANNOTATE_SUGGESTION_H
#define QGRAPH_LIB_ANNOTATE_SUGGESTION_H

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/StringRef.h"

#include <climits>
#include <string>
#include <tuple>

namespace mlir::qgraph {

/// "; did you mean 'x'?" for the candidate nearest to `word`, if any is like
/// it.
template <typename Range>
std::string suggest(StringRef word, const Range &candidates) {
  constexpr size_t kMaxLength = 256;
  StringRef best;
  unsigned bestDistance = UINT_MAX;
  for (StringRef candidate : candidates) {
    unsigned distance =
        word.take_front(kMaxLength)
            .edit_distance_insensitive(candidate.take_front(kMaxLength));
    size_t replacingAll =
        std::min(std::max(word.size(), candidate.size()), kMaxLength);
    if (distance < bestDistance && distance < replacingAll)
      std::tie(best, bestDistance) = std::pair(candidate, distance);
  }
  return best.empty() ? "" : "; did you mean '" + best.str() + "'?";
}

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_ANNOTATE_SUGGESTION_H
