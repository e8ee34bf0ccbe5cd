//===- CompressedTargets.cpp - The layers of a config group ---------------===//

#include "Formats/Checkpoints/CompressedTargets.h"

#include "Formats/Checkpoints/Checkpoint.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"

#include <set>

namespace mlir::qgraph {

namespace json = llvm::json;

/// As `re.match` reads it. Invalid for what POSIX lacks or reads otherwise, and
/// for counted repeats, whose size is not bounded.
static llvm::Regex compilePythonPattern(StringRef pattern) {
  std::string posix;
  bool isInSet = false;
  while (!pattern.empty()) {
    if (pattern.consume_front("\\d")) {
      posix += isInSet ? "0-9" : "[0-9]";
    } else if (pattern.consume_front("\\w")) {
      posix += isInSet ? "[:alnum:]_" : "[[:alnum:]_]";
    } else if (!isInSet && pattern.consume_front("(?:")) {
      posix += '(';
    } else if (pattern.consume_front("\\")) {
      if (isInSet || pattern.empty() || llvm::isAlnum(pattern.front()))
        return {};
      posix += llvm::Regex::escape(pattern.take_front());
      pattern = pattern.drop_front();
    } else {
      char c = pattern.front();
      if (c == '{' || pattern.starts_with("(?"))
        return {};
      pattern = pattern.drop_front();
      posix += c;
      isInSet = c == '[' || (isInSet && c != ']');
      // A lazy repeat matches the same names.
      if (!isInSet && (c == '*' || c == '+'))
        pattern.consume_front("?");
    }
  }
  return llvm::Regex("^(" + posix + ")");
}

bool TargetMatcher::names(const json::Object &group, StringRef layer) {
  const json::Array *targets = group.getArray("targets");
  return targets && llvm::any_of(*targets, [&](const json::Value &target) {
           return target.getAsString() == layer;
         });
}

std::optional<TargetMatcher::Match>
TargetMatcher::match(const json::Object &group, StringRef layer) {
  const json::Array *targets = group.getArray("targets");
  if (!targets)
    return std::nullopt;
  bool isOpen = false, hasClass = false;
  for (const json::Value &value : *targets) {
    StringRef target = value.getAsString().value_or("");
    if (!target.consume_front("re:")) {
      hasClass |= !target.empty() && llvm::isUpper(target.front());
      continue;
    }
    std::shared_ptr<llvm::Regex> &pattern = compiled[target];
    if (!pattern)
      pattern = std::make_shared<llvm::Regex>(compilePythonPattern(target));
    if (!pattern->isValid())
      isOpen = true;
    else if (pattern->match(layer))
      return Match::Pattern;
  }
  if (isOpen)
    return std::nullopt;
  return hasClass ? Match::Class : Match::None;
}

/// For a module of an expert, a target for that module of all experts. vLLM
/// asks for the usual names even where the file has Mixtral's, and Transformers
/// takes the scheme of its experts from a target that is an expression.
static std::string generalize(StringRef name) {
  constexpr StringRef kExperts = ".experts.";
  auto [block, rest] = name.rsplit(kExperts);
  auto [index, layer] = rest.split('.');
  if (layer.empty() || !llvm::all_of(index, llvm::isDigit))
    return name.str();
  std::string layers = llvm::Regex::escape(layer);
  for (auto [other, usual] : kExpertLayers)
    if (layer == other)
      layers += "|" + usual.str();
  return "re:" + llvm::Regex::escape((block + kExperts).str()) + "\\d+\\.(" +
         layers + ")$";
}

std::vector<json::Array>
chooseTargets(ArrayRef<std::vector<std::string>> lists) {
  llvm::StringMap<std::set<size_t>> owners;
  for (auto [index, names] : llvm::enumerate(lists))
    for (StringRef name : names)
      owners[generalize(name)].insert(index);
  std::vector<json::Array> targets;
  for (ArrayRef<std::string> names : lists) {
    llvm::SetVector<StringRef> unique;
    for (StringRef name : names) {
      auto general = owners.find(generalize(name));
      unique.insert(general->second.size() == 1 ? general->first() : name);
    }
    targets.emplace_back(
        llvm::map_range(unique, [](StringRef target) { return target.str(); }));
  }
  return targets;
}

} // namespace mlir::qgraph
