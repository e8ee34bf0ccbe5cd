//===- RecipePrinter.cpp - Writing recipes as YAML ------------------------===//

#include "Annotate/Recipe.h"
#include "llvm/ADT/StringExtras.h"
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

static void printSection(raw_ostream &os, const RecipeSection &section,
                         StringRef first, StringRef indent) {
  for (const RecipeEntry &entry : section.entries) {
    bool isPlain = entry.key != "name" && !entry.value.empty() &&
                   llvm::all_of(entry.value, [](char c) {
                     return llvm::isAlnum(c) || c == '_' || c == '-';
                   });
    os << std::exchange(first, indent) << entry.key << ": "
       << (takesList(entry.key) ? "[" + llvm::join(entry.getItems(), ", ") + "]"
           : isPlain            ? entry.value
                                : quoteForYaml(entry.value))
       << "\n";
  }
}

void Recipe::print(raw_ostream &os) const {
  printSection(os, top, "", "");
  if (!rules.empty())
    os << "rules:\n";
  for (const RecipeSection &rule : rules)
    printSection(os, rule, "  - ", "    ");
}

} // namespace mlir::qgraph
