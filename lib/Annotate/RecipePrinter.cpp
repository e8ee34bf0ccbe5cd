//===- RecipePrinter.cpp - Writing recipes as YAML ------------------------===//

#include "Annotate/Recipe.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/YAMLParser.h"

namespace mlir::qgraph {

std::string getGlobOf(StringRef name) {
  bool isText = llvm::json::isUTF8(name);
  std::string glob;
  for (char c : name) {
    if (StringRef("\\*?[]{}").contains(c))
      glob += '\\';
    // YAML cannot hold bytes that are not UTF-8.
    glob += isText || static_cast<unsigned char>(c) < 0x80 ? c : '?';
  }
  return glob;
}

std::string quoteForYaml(StringRef text) {
  return '"' + llvm::yaml::escape(text, /*EscapePrintable=*/false) + '"';
}

static std::string formatScalar(StringRef text) {
  bool isPlain = !text.empty() && llvm::all_of(text, [](char c) {
    return llvm::isAlnum(c) || c == '_' || c == '-';
  });
  return isPlain ? text.str() : quoteForYaml(text);
}

static std::string formatValue(const RecipeEntry &entry) {
  if (!takesList(entry.key))
    return entry.key == "name" ? quoteForYaml(entry.value)
                               : formatScalar(entry.value);
  // Only the names of results are the user's own text.
  auto items = llvm::map_to_vector(entry.getItems(), [&](StringRef item) {
    return entry.key == "logits" ? formatScalar(item) : item.str();
  });
  return "[" + llvm::join(items, ", ") + "]";
}

static void printSection(raw_ostream &os, const RecipeSection &section,
                         StringRef first, StringRef indent) {
  for (const RecipeEntry &entry : section.entries)
    os << std::exchange(first, indent) << entry.key << ": "
       << formatValue(entry) << "\n";
}

void Recipe::print(raw_ostream &os) const {
  printSection(os, top, "", "");
  if (!rules.empty())
    os << "rules:\n";
  for (const RecipeSection &rule : rules)
    printSection(os, rule, "  - ", "    ");
}

} // namespace mlir::qgraph
