//===- Recipe.cpp - Reading YAML recipes ----------------------------------===//

#include "Annotate/ObserverName.h"
#include "Annotate/Suggestion.h"
#include "Dialect/Common.h"
#include "qgraph/Quantizer.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/GlobPattern.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/YAMLParser.h"

#include <cstdio>

namespace mlir::qgraph {

namespace yaml = llvm::yaml;

constexpr StringLiteral kRecipeVersion = "1";
constexpr size_t kMaxRecipeBytes = size_t{16} << 20;
/// A valid recipe nests three deep. The parser recurses when it skips a node.
constexpr int kMaxRecipeDepth = 64;

namespace {
struct Entry {
  std::string key, value;
  Location location;
};

/// A mapping of scalars, with keys in lower case.
struct Section {
  std::vector<Entry> entries;
  Location location;

  const Entry *find(StringRef key) const {
    auto found =
        llvm::find_if(entries, [&](const Entry &e) { return e.key == key; });
    return found == entries.end() ? nullptr : &*found;
  }
};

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
  FailureOr<std::vector<Section>> parse() {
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

  LogicalResult parseRules(yaml::Node *node) {
    auto *list = dyn_cast_or_null<yaml::SequenceNode>(node);
    if (!list)
      return isa_and_nonnull<yaml::NullNode>(node)
                 ? success()
                 : reject(node, "expected a list of rules");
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
      known.append({"name", "kind", "shape", "keep-float", "force"});
    else
      known.append({"version", "inputs", "outputs", "rules"});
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
      std::optional<std::string> value = getScalar(pair.getValue());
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
  std::vector<Section> sections;
  bool hasSyntaxError = false;
};
} // namespace

/// Leaves `flag` alone if the key is absent.
static LogicalResult readFlag(const Section &section, StringRef key, bool &flag,
                              StringRef yes = "true", StringRef no = "false") {
  const Entry *entry = section.find(key);
  if (!entry)
    return success();
  std::string word = StringRef(entry->value).lower();
  if (std::optional<bool> spelled = yaml::parseBool(word);
      spelled && yes == "true")
    word = *spelled ? yes : no;
  if (word != yes && word != no)
    return emitError(entry->location)
           << "expected '" << yes << "' or '" << no << "' for '" << key
           << "', but got '" << entry->value << "'";
  flag = word == yes;
  return success();
}

/// Keeps names in their short form, since every rule gets a copy.
static LogicalResult readSettings(const Section &section, Rule &rule) {
  rule.location = section.location;
  if (const Entry *scheme = section.find("scheme")) {
    const auto &schemes =
        getRegistry<SchemeRegistry>(section.location.getContext());
    if (!schemes.hasQuantType(scheme->value))
      return emitError(scheme->location)
             << "unknown scheme '" << scheme->value
             << "'; the known schemes are "
             << llvm::join(schemes.getQuantTypes(), ", ");
    rule.scheme = SchemeRegistry::normalize(scheme->value);
  }
  SchemeOptions &options = rule.options;
  if (const Entry *observer = section.find("observer")) {
    llvm::Expected<ObserverName> name = ObserverName::parse(observer->value);
    if (!name)
      return emitError(observer->location) << llvm::toString(name.takeError());
    options.observer = name->str();
  }
  if (const Entry *size = section.find("group-size"))
    if (StringRef(size->value).getAsInteger(10, options.groupSize) ||
        options.groupSize == 0)
      return emitError(size->location)
             << "expected a positive number or -1 for 'group-size', but got '"
             << size->value << "'";
  if (section.find("symmetric-weights") &&
      failed(readFlag(section, "symmetric-weights",
                      options.symmetricWeights.emplace())))
    return failure();
  return failure(
      failed(readFlag(section, "granularity", options.perChannel, "channel",
                      "tensor")) ||
      failed(readFlag(section, "signed", options.signedActivations)) ||
      failed(readFlag(section, "symmetric", options.symmetricActivations)) ||
      failed(readFlag(section, "qat", options.qat)));
}

static std::string formatShape(Value tensor) {
  auto type = dyn_cast<RankedTensorType>(tensor.getType());
  return llvm::join(
      llvm::map_range(type ? type.getShape() : ArrayRef<int64_t>(),
                      [](int64_t size) {
                        return ShapedType::isDynamic(size)
                                   ? std::string("?")
                                   : std::to_string(size);
                      }),
      "x");
}

static bool matches(StringRef key, const llvm::GlobPattern &pattern,
                    const Layer &layer) {
  if (key != "shape")
    return pattern.match(key == "name" ? layer.name : layer.kind);
  return pattern.match(formatShape(layer.result)) ||
         llvm::any_of(layer.operands, [&](const LayerOperand &operand) {
           return operand.role != OperandRole::Bias &&
                  pattern.match(formatShape(operand.get()));
         });
}

static std::vector<std::string> getKnownKinds(MLIRContext *context) {
  const auto &schemes = getRegistry<SchemeRegistry>(context);
  std::vector<std::string> kinds;
  for (StringRef quantType : schemes.getQuantTypes())
    llvm::append_range(kinds, schemes.getKinds(quantType));
  return kinds;
}

static LogicalResult readFilter(const Section &section, Rule &rule) {
  SmallVector<std::string> conditions;
  for (StringRef key : {"name", "kind", "shape"}) {
    const Entry *entry = section.find(key);
    if (!entry)
      continue;
    // Names are the model's own, so only they keep their letter case. A glob
    // refers to its text.
    auto text = std::make_shared<std::string>(
        key == "name" ? entry->value : StringRef(entry->value).lower());
    llvm::Expected<llvm::GlobPattern> pattern =
        llvm::GlobPattern::create(*text, /*MaxSubPatterns=*/1024);
    if (!pattern)
      return emitError(entry->location) << llvm::toString(pattern.takeError());
    rule.filter = [key, text, glob = *pattern,
                   earlier = rule.filter](const Layer &layer) {
      return (!earlier || earlier(layer)) &&
             ((key == "name" && layer.name == *text) ||
              matches(key, glob, layer));
    };
    if (key == "name")
      rule.namePattern = *text;
    if (key == "kind" && text->find_first_of("*?[{") == std::string::npos &&
        *text != "clamp") {
      std::vector<std::string> kinds =
          getKnownKinds(entry->location.getContext());
      if (!llvm::is_contained(kinds, *text))
        return emitError(entry->location)
               << "no scheme knows the kind '" << *text << "'"
               << suggest(*text, kinds);
    }
    conditions.push_back(key.str() + " " + *text);
  }
  if (!conditions.empty())
    rule.description += " (" + llvm::join(conditions, ", ") + ")";
  return success();
}

/// A glob keeps a copy of its text for each choice among its braces.
static LogicalResult checkPatternSizes(ArrayRef<Section> sections) {
  uint64_t total = 0;
  for (const Section &section : sections) {
    for (const Entry &entry : section.entries) {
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

static FailureOr<std::vector<Section>> readSections(MLIRContext *context,
                                                    StringRef path) {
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
  return RecipeParser(context, path, text).parse();
}

LogicalResult Quantizer::loadRecipe(MLIRContext *context, StringRef path) {
  FailureOr<std::vector<Section>> sections = readSections(context, path);
  if (failed(sections) || failed(checkPatternSizes(*sections)))
    return failure();
  const Section &top = sections->front();
  const Entry *version = top.find("version");
  if (!version)
    return emitError(top.location)
           << "expected 'version: " << kRecipeVersion << "'";
  if (version->value != kRecipeVersion)
    return emitError(version->location)
           << "this recipe has version " << version->value
           << ", but this release reads version " << kRecipeVersion;

  Quantizer loaded = *this;
  Rule defaults{nullptr, scheme, options, "", std::nullopt, ""};
  if (failed(readSettings(top, defaults)) ||
      failed(readFlag(top, "inputs", loaded.quantizedInputs, "quantized",
                      "float")) ||
      failed(readFlag(top, "outputs", loaded.quantizedOutputs, "quantized",
                      "float")))
    return failure();
  loaded.setScheme(defaults.scheme).setOptions(defaults.options);
  for (size_t number = 1; number < sections->size(); ++number) {
    const Section &section = (*sections)[number];
    Rule rule = defaults;
    rule.description = "rule " + std::to_string(number);
    bool keepFloat = false;
    if (failed(readSettings(section, rule)) ||
        failed(readFilter(section, rule)) ||
        failed(readFlag(section, "keep-float", keepFloat)) ||
        failed(readFlag(section, "force", rule.force)))
      return failure();
    if (llvm::all_of(section.entries, [](const Entry &entry) {
          return entry.key == "name" || entry.key == "kind" ||
                 entry.key == "shape";
        }))
      return emitError(section.location)
             << rule.description
             << " sets nothing; give it a scheme or keep-float, without a dash "
                "between";
    if (keepFloat && section.find("scheme"))
      return emitError(section.location)
             << "expected 'scheme' or 'keep-float', but not both";
    if (keepFloat)
      rule.scheme = kFloatScheme;
    loaded.addRule(std::move(rule));
  }
  *this = std::move(loaded);
  return success();
}

} // namespace mlir::qgraph
