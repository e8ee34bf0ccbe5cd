//===- Recipe.cpp - What a recipe tells a quantizer -----------------------===//

#include "Annotate/Recipe.h"
#include "Annotate/ObserverName.h"
#include "Annotate/Suggestion.h"
#include "qgraph/Kind.h"
#include "llvm/Support/GlobPattern.h"
#include "llvm/Support/YAMLParser.h"

namespace mlir::qgraph {

LogicalResult readFlag(const RecipeSection &section, StringRef key, bool &flag,
                       StringRef yes, StringRef no) {
  const RecipeEntry *entry = section.find(key);
  if (!entry)
    return success();
  std::string word = StringRef(entry->value).lower();
  if (std::optional<bool> spelled = llvm::yaml::parseBool(word);
      spelled && yes == "true")
    word = *spelled ? yes : no;
  if (word != yes && word != no)
    return emitError(entry->location)
           << "expected '" << yes << "' or '" << no << "' for '" << key
           << "', but got '" << entry->value << "'";
  flag = word == yes;
  return success();
}

/// The keys that choose a rule's layers.
constexpr StringLiteral kFilterKeys[] = {"name", "kind", "shape"};

/// Keeps names in their short form, since every rule gets a copy.
static LogicalResult readSettings(const RecipeSection &section, Rule &rule) {
  rule.location = section.location;
  if (const RecipeEntry *scheme = section.find("scheme")) {
    const auto &schemes =
        getRegistry<SchemeRegistry>(section.location.getContext());
    if (!schemes.hasQuantType(scheme->value))
      return emitError(scheme->location)
             << "unknown scheme '" << scheme->value
             << "'; the known schemes are "
             << llvm::join(schemes.getQuantTypes(), ", ");
    rule.scheme = schemes.normalize(scheme->value);
  }
  SchemeOptions &options = rule.options;
  if (const RecipeEntry *observer = section.find("observer")) {
    llvm::Expected<ObserverName> name = ObserverName::parse(observer->value);
    if (!name)
      return emitError(observer->location) << llvm::toString(name.takeError());
    options.observer = name->str();
  }
  if (const RecipeEntry *size = section.find("group-size"))
    if (StringRef(size->value).getAsInteger(10, options.groupSize) ||
        options.groupSize == 0)
      return emitError(size->location)
             << "expected a positive number or -1 for 'group-size', but got '"
             << size->value << "'";
  if (const RecipeEntry *widths = section.find("group-bits"))
    for (StringRef item : widths->getItems())
      if (int32_t &bits = options.groupBits.emplace_back();
          item.getAsInteger(10, bits) || bits < 1 || bits > 8)
        return emitError(widths->location)
               << "expected widths from 1 to 8 for 'group-bits', but got '"
               << item << "'";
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
  SmallVector<std::string> sizes;
  if (auto type = dyn_cast<RankedTensorType>(tensor.getType()))
    for (int64_t size : type.getShape())
      sizes.push_back(ShapedType::isDynamic(size) ? "?" : std::to_string(size));
  return llvm::join(sizes, "x");
}

static bool matches(StringRef key, const llvm::GlobPattern &pattern,
                    const Layer &layer) {
  if (key == "name")
    return pattern.match(layer.name);
  if (key == "kind")
    return pattern.match(layer.kind) ||
           (!layer.partOf.empty() && pattern.match(layer.partOf));
  SmallVector<Value, 1> tensors = layer.getResults();
  for (const LayerOperand &operand : layer.operands)
    if (operand.role != OperandRole::Bias)
      tensors.push_back(operand.get());
  return llvm::any_of(tensors, [&](Value tensor) {
    return pattern.match(formatShape(tensor));
  });
}

static SmallVector<std::string> getKnownKinds(MLIRContext *context) {
  const auto &schemes = getRegistry<SchemeRegistry>(context);
  auto kinds = llvm::to_vector_of<std::string>(
      getRegistry<KindRegistry>(context).getKinds().keys());
  llvm::sort(kinds);
  for (StringRef quantType : schemes.getQuantTypes())
    llvm::append_range(kinds, schemes.getKinds(quantType));
  return kinds;
}

static LogicalResult readFilter(const RecipeSection &section, Rule &rule) {
  SmallVector<std::string> conditions;
  for (StringRef key : kFilterKeys) {
    const RecipeEntry *entry = section.find(key);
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
    if (key == "kind" && text->find_first_of("*?[{") == std::string::npos) {
      auto kinds = getKnownKinds(entry->location.getContext());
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

LogicalResult Quantizer::loadRecipe(MLIRContext *context, StringRef path) {
  FailureOr<Recipe> recipe = Recipe::read(context, path);
  return failed(recipe) ? failure() : recipe->configure(*this);
}

LogicalResult Recipe::configure(Quantizer &quantizer) const {
  Quantizer loaded = quantizer;
  Rule defaults{
      nullptr, loaded.getScheme().str(), loaded.getOptions(), "", std::nullopt,
      ""};
  bool inputs = false, outputs = false;
  if (failed(readSettings(top, defaults)) ||
      failed(readFlag(top, "inputs", inputs, "quantized", "float")) ||
      failed(readFlag(top, "outputs", outputs, "quantized", "float")))
    return failure();
  if (top.find("inputs"))
    loaded.setQuantizedInputs(inputs);
  if (top.find("outputs"))
    loaded.setQuantizedOutputs(outputs);
  loaded.setScheme(defaults.scheme).setOptions(defaults.options);
  for (auto [index, section] : llvm::enumerate(rules)) {
    Rule rule = defaults;
    rule.description = "rule " + std::to_string(index + 1);
    bool keepFloat = false;
    if (failed(readSettings(section, rule)) ||
        failed(readFilter(section, rule)) ||
        failed(readFlag(section, "keep-float", keepFloat)) ||
        failed(readFlag(section, "force", rule.force)))
      return failure();
    if (llvm::all_of(section.entries, [](const RecipeEntry &entry) {
          return llvm::is_contained(kFilterKeys, entry.key);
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
  quantizer = std::move(loaded);
  return success();
}

} // namespace mlir::qgraph
