//===- Names.cpp - Names of a model as C identifiers ----------------------===//

#include "Compile/Compile.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/Path.h"

namespace mlir::qgraph {

static constexpr size_t kMaxLength = 64;

/// The runs of letters and digits, joined by single underscores.
static std::string joinWords(StringRef text) {
  std::string words;
  for (char c : text.take_front(kMaxLength))
    if (llvm::isAlnum(c))
      words += c;
    else if (!words.empty() && words.back() != '_')
      words += '_';
  return StringRef(words).rtrim('_').str();
}

/// With the folder on a search path, libm.so or math.h would hide the system's.
static bool isTaken(StringRef name) {
  static constexpr StringLiteral kTaken[] = {
      "assert", "c",      "ctype",   "dl",      "errno",  "features", "float",
      "gcc",    "gcc_s",  "gomp",    "limits",  "locale", "m",        "math",
      "memory", "omp",    "pthread", "rt",      "signal", "stddef",   "stdint",
      "stdio",  "stdlib", "string",  "strings", "time",   "unistd"};
  return llvm::is_contained(kTaken, name) ||
         name.split('_').first.equals_insensitive("qrt");
}

llvm::Error checkModelName(StringRef name) {
  if (name.empty() || !llvm::isAlpha(name.front()) || joinWords(name) != name)
    return llvm::createStringError(
        "expected --name to be at most " + Twine(kMaxLength) +
        " letters and digits, with a letter first and single underscores "
        "between, but got '" +
        name + "'");
  if (isTaken(name))
    return llvm::createStringError(
        "--name cannot be '" + name +
        "', which belongs to the system or the runtime");
  return llvm::Error::success();
}

std::string getDefaultModelName(StringRef path) {
  std::string name = joinWords(llvm::sys::path::stem(path));
  if (name.size() < 2 || llvm::isDigit(name.front()) || isTaken(name))
    return joinWords("model_" + name);
  return name;
}

std::vector<std::string> getIdentifiers(ArrayRef<std::string> names) {
  std::vector<std::string> identifiers;
  llvm::StringSet<> used;
  for (auto [index, name] : llvm::enumerate(names)) {
    std::string words = joinWords(name);
    while (words.empty() || !used.insert(StringRef(words).upper()).second)
      words += (words.empty() ? "" : "_") + std::to_string(index);
    identifiers.push_back(std::move(words));
  }
  return identifiers;
}

} // namespace mlir::qgraph
