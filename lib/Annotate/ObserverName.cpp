//===- ObserverName.cpp - The names of observers --------------------------===//

#include "Annotate/ObserverName.h"
#include "Annotate/Suggestion.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/raw_ostream.h"

namespace mlir::qgraph {

/// In the order of ObserverName::Kind.
static constexpr StringLiteral kNames[] = {"minmax", "moving_average",
                                           "percentile", "mse", "entropy"};

llvm::Expected<ObserverName> ObserverName::parse(StringRef text) {
  ObserverName name;
  if (StringRef number = text;
      number.consume_front_insensitive("percentile:")) {
    name.kind = Kind::Percentile;
    if (llvm::to_float(number, name.percent) && name.percent >= 50 &&
        name.percent <= 100)
      return name;
    return llvm::createStringError(
        "observer '" + text +
        "' needs a percentage from 50 to 100, as in 'percentile:99.9'");
  }
  for (auto [index, known] : llvm::enumerate(kNames)) {
    name.kind = static_cast<Kind>(index);
    if (text.equals_insensitive(known))
      return name;
  }
  return llvm::createStringError("unknown observer '" + text +
                                 "'; the known observers are " +
                                 llvm::join(ArrayRef(kNames), ", ") +
                                 suggest(text.split(':').first, kNames));
}

std::string ObserverName::str() const {
  std::string text = kNames[static_cast<size_t>(kind)].str();
  if (kind == Kind::Percentile)
    llvm::raw_string_ostream(text) << llvm::format(":%.15g", percent);
  return text;
}

} // namespace mlir::qgraph
