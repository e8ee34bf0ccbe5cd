//===- RecipeFile.cpp - Reading recipes from YAML -------------------------===//

#include "Annotate/Recipe.h"
#include "Annotate/Suggestion.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/YAMLParser.h"

#include <cstdio>

namespace mlir::qgraph {

namespace yaml = llvm::yaml;

constexpr StringLiteral kRecipeVersion = "1";
constexpr size_t kMaxRecipeBytes = size_t{16} << 20;
/// A valid recipe nests three deep. The parser recurses when it skips a node.
constexpr int kMaxRecipeDepth = 64;

bool takesList(StringRef key) {
  return key == "algorithms" || key == "group-bits" || key == "logits";
}

namespace {
class RecipeParser {
public:
  RecipeParser(MLIRContext *context, StringRef path, StringRef text)
      : context(context), path(path), text(text),
        stream({text, path}, sources, /*ShowColors=*/false) {
    for (auto [offset, c] : llvm::enumerate(text))
      if (c == '\n' || (c == '\r' && !text.substr(offset).starts_with("\r\n")))
        lineStarts.push_back(offset + 1);
    sources.setDiagHandler(
        [](const llvm::SMDiagnostic &diagnostic, void *self) {
          auto *parser = static_cast<RecipeParser *>(self);
          if (!std::exchange(parser->hasSyntaxError, true))
            parser->report(parser->getLocation(diagnostic.getLoc()),
                           "invalid YAML: " + diagnostic.getMessage());
        },
        this);
  }

  /// The top-level settings, then each rule.
  FailureOr<std::vector<RecipeSection>> parse() {
    yaml::document_iterator document = stream.begin();
    if (failed(parseSection(document->getRoot(), /*isRule=*/false)) ||
        hasSyntaxError)
      return failure();
    if (++document != stream.end())
      return reject(document->getRoot(), "expected one YAML document");
    if (hasSyntaxError)
      return failure();
    return std::move(sections);
  }

private:
  /// SourceMgr scans the line for each column, which is slow on a long line.
  Location getLocation(size_t offset) {
    auto next = llvm::upper_bound(lineStarts, offset);
    return FileLineColLoc::get(context, path, next - lineStarts.begin(),
                               offset - *std::prev(next) + 1);
  }
  Location getLocation(SMLoc loc) {
    return getLocation(sources.FindBufferContainingLoc(loc)
                           ? loc.getPointer() - text.begin()
                           : 0);
  }
  Location getLocation(yaml::Node *node) {
    return getLocation(node ? node->getSourceRange().Start : SMLoc());
  }
  /// Adds notes on what pasted text often holds, and YAML reads differently.
  void report(Location loc, const Twine &message) {
    InFlightDiagnostic error = emitError(loc, message);
    if (size_t at = text.find("```"); at != StringRef::npos)
      error.attachNote(getLocation(at)) << "a code fence is not YAML";
    if (size_t at = text.find("\xC2\xA0"); at != StringRef::npos)
      error.attachNote(getLocation(at)) << "this is a no-break space";
    if (size_t at = text.find("\n\t"); at != StringRef::npos)
      error.attachNote(getLocation(at + 1)) << "indent with spaces, not tabs";
  }
  LogicalResult reject(yaml::Node *node, const Twine &message) {
    if (!hasSyntaxError)
      report(getLocation(node), message);
    return failure();
  }
  static std::optional<std::string> getScalar(yaml::Node *node) {
    SmallString<64> storage;
    if (auto *scalar = dyn_cast_or_null<yaml::ScalarNode>(node))
      return scalar->getValue(storage).str();
    return std::nullopt;
  }

  /// Joins a sequence with commas.
  static std::optional<std::string> getList(yaml::Node *node) {
    auto *list = dyn_cast_or_null<yaml::SequenceNode>(node);
    if (!list)
      return getScalar(node);
    SmallVector<std::string> items;
    for (yaml::Node &item : *list) {
      std::optional<std::string> text = getScalar(&item);
      if (!text)
        return std::nullopt;
      items.push_back(*text);
    }
    return llvm::join(items, ", ");
  }

  LogicalResult parseRules(yaml::Node *node) {
    if (isa_and_nonnull<yaml::NullNode>(node))
      return success();
    auto *list = dyn_cast_or_null<yaml::SequenceNode>(node);
    if (!list)
      return reject(node, "expected a list of rules");
    for (yaml::Node &rule : *list)
      if (failed(parseSection(&rule, /*isRule=*/true)))
        return failure();
    return success();
  }

  LogicalResult parseSection(yaml::Node *node, bool isRule) {
    SmallVector<StringRef> known = {
        "scheme",    "granularity", "observer",   "signed",
        "symmetric", "qat",         "group-size", "symmetric-weights"};
    if (isRule)
      known.append({"name", "kind", "shape", "keep-float", "force",
                    "group-bits", "widened"});
    else
      known.append({"version", "inputs", "outputs", "rules", "algorithms",
                    "hold-out", "repair", "logits", "kv-cache"});
    auto *mapping = dyn_cast_or_null<yaml::MappingNode>(node);
    if (!mapping)
      return reject(node, "expected 'key: value' lines");
    size_t index = sections.size();
    sections.push_back({{}, getLocation(node)});
    llvm::StringSet<> seen;
    for (yaml::KeyValueNode &pair : *mapping) {
      std::string key =
          StringRef(getScalar(pair.getKey()).value_or("")).lower();
      llvm::replace(key, '_', '-');
      if (llvm::is_contained({"min-sqnr", "bits-per-weight", "calibration"},
                             key))
        return reject(pair.getKey(), "'" + key +
                                         "' is an option of --quantize, and no "
                                         "key of a recipe");
      if (!llvm::is_contained(known, key))
        return reject(pair.getKey(),
                      "unknown key '" + key + "'" + suggest(key, known));
      if (!seen.insert(key).second)
        return reject(pair.getKey(), "key '" + key + "' is given twice");
      if (key == "rules") {
        if (failed(parseRules(pair.getValue())))
          return failure();
        continue;
      }
      std::optional<std::string> value = takesList(key)
                                             ? getList(pair.getValue())
                                             : getScalar(pair.getValue());
      if (isa_and_nonnull<yaml::NullNode>(pair.getValue()))
        return reject(pair.getKey(), "key '" + key + "' has no value");
      if (!value)
        return reject(pair.getKey(),
                      "expected one value for '" + key +
                          "'; quote a pattern that starts with * or [");
      sections[index].entries.push_back(
          {key, *value, getLocation(pair.getValue())});
    }
    return success();
  }

  MLIRContext *context;
  StringRef path, text;
  std::vector<size_t> lineStarts = {0};
  llvm::SourceMgr sources;
  yaml::Stream stream;
  std::vector<RecipeSection> sections;
  bool hasSyntaxError = false;
};
} // namespace

/// A glob keeps a copy of its text for each choice among its braces.
static LogicalResult checkPatternSizes(ArrayRef<RecipeSection> sections) {
  uint64_t total = 0;
  for (const RecipeSection &section : sections) {
    for (const RecipeEntry &entry : section.entries) {
      uint64_t size = entry.value.size();
      for (StringRef group : llvm::drop_begin(llvm::split(entry.value, '{')))
        size = llvm::SaturatingMultiply<uint64_t>(size, group.count(',') + 1);
      total = llvm::SaturatingAdd(total, size);
      if (total > kMaxRecipeBytes)
        return emitError(entry.location)
               << "with its braces expanded, the recipe exceeds "
               << kMaxRecipeBytes << " bytes";
    }
  }
  return success();
}

/// Stops past the limit, since a pipe or a device may have no end.
static llvm::ErrorOr<std::string> readFile(StringRef path) {
  std::unique_ptr<std::FILE, int (*)(std::FILE *)> file(
      std::fopen(path.str().c_str(), "rb"), std::fclose);
  if (!file)
    return llvm::errnoAsErrorCode();
  std::string text;
  char piece[4096];
  while (text.size() <= kMaxRecipeBytes && !std::feof(file.get())) {
    size_t count = std::fread(piece, 1, sizeof(piece), file.get());
    if (std::ferror(file.get()))
      return llvm::errnoAsErrorCode();
    text.append(piece, count);
  }
  return text;
}

FailureOr<Recipe> Recipe::read(MLIRContext *context, StringRef path) {
  Location loc = FileLineColLoc::get(context, path, 1, 1);
  llvm::ErrorOr<std::string> file = readFile(path);
  if (!file)
    return emitError(loc) << "cannot read the recipe: "
                          << file.getError().message();
  StringRef text = *file;
  if (text.size() > kMaxRecipeBytes)
    return emitError(loc) << "the recipe exceeds " << kMaxRecipeBytes
                          << " bytes";
  text.consume_front("\xEF\xBB\xBF");
  if (text.contains('\0'))
    return emitError(loc) << "the recipe is UTF-16 or binary; save it as UTF-8";
  int depth = 0;
  for (char c : text) {
    depth = std::max(
        depth + int(c == '[' || c == '{') - int(c == ']' || c == '}'), 0);
    if (depth > kMaxRecipeDepth)
      return emitError(loc)
             << "the recipe nests more than " << kMaxRecipeDepth << " deep";
  }
  auto sections = RecipeParser(context, path, text).parse();
  if (failed(sections) || failed(checkPatternSizes(*sections)))
    return failure();
  Recipe recipe{std::move(sections->front()),
                {sections->begin() + 1, sections->end()}};
  const RecipeEntry *version = recipe.top.find("version");
  if (!version)
    return emitError(recipe.top.location)
           << "expected 'version: " << kRecipeVersion << "'";
  if (version->value != kRecipeVersion)
    return emitError(version->location)
           << "this recipe has version " << version->value
           << ", but this release reads version " << kRecipeVersion;
  return recipe;
}

Recipe Recipe::createEmpty(Location loc) {
  return {{{{"version", kRecipeVersion.str(), loc}}, loc}, {}};
}

} // namespace mlir::qgraph
