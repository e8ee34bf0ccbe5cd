//===- Recipe.h - A recipe, as its keys and values --------------*- C++ -*-===//

#ifndef QGRAPH_LIB_ANNOTATE_RECIPE_H
#define QGRAPH_LIB_ANNOTATE_RECIPE_H

#include "qgraph/Quantizer.h"
#include "llvm/ADT/StringExtras.h"

namespace mlir::qgraph {

struct RecipeEntry {
  /// In lower case.
  std::string key;
  /// The items of a list are joined by commas.
  std::string value;
  Location location;

  SmallVector<StringRef> getItems() const {
    SmallVector<StringRef> items;
    // The name of a result may hold a space.
    llvm::SplitString(value, items, key == "logits" ? "," : ", \t\r\n");
    for (StringRef &item : items)
      item = item.trim();
    return items;
  }
};

struct RecipeSection {
  std::vector<RecipeEntry> entries;
  Location location;

  const RecipeEntry *find(StringRef key) const {
    auto found = llvm::find_if(
        entries, [&](const RecipeEntry &e) { return e.key == key; });
    return found == entries.end() ? nullptr : &*found;
  }
  /// An entry that is there already stands.
  void add(StringRef key, const Twine &value) {
    if (!find(key))
      entries.push_back({key.str(), value.str(), location});
  }
};

struct Recipe {
  static Recipe createEmpty(Location loc);
  /// Checks the syntax, the keys and the version.
  static FailureOr<Recipe> read(MLIRContext *context, StringRef path);

  /// Checks the values, and leaves `quantizer` alone if one is wrong.
  LogicalResult configure(Quantizer &quantizer) const;
  void print(raw_ostream &os) const;

  RecipeSection top;
  std::vector<RecipeSection> rules;
};

/// Leaves `flag` alone if the key is absent.
LogicalResult readFlag(const RecipeSection &section, StringRef key, bool &flag,
                       StringRef yes = "true", StringRef no = "false");

/// The pattern that matches a layer's name.
std::string getGlobOf(StringRef name);
std::string quoteForYaml(StringRef text);
bool takesList(StringRef key);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_ANNOTATE_RECIPE_H
