//===- Scheme.cpp - The scheme registry -----------------------------------===//

#include "qgraph/Scheme.h"
#include "Schemes/Builtin.h"

MLIR_DEFINE_EXPLICIT_TYPE_ID(mlir::qgraph::SchemeRegistry)

namespace mlir::qgraph {

std::string SchemeRegistry::normalize(StringRef quantType) const {
  std::string name = quantType.trim().upper();
  for (const auto &[listed, traits] : traitsByType)
    if (llvm::is_contained(traits.aliases, name))
      return listed;
  return name;
}

SchemeRegistry::SchemeRegistry() {
  // Fusion tries the latest scheme first, and float accepts any layer.
  addFloatScheme(*this);
  addW8A8Scheme(*this);
  addW8A8DynamicScheme(*this);
  addA8W4Scheme(*this);
  addA16W8Scheme(*this);
  addWNA16Schemes(*this);
  addW4A8DynamicScheme(*this);
}

llvm::Error SchemeRegistry::add(StringRef quantType, StringRef kind,
                                Scheme scheme) {
  std::string name = normalize(quantType);
  auto refuse = [&](const Twine &problem) {
    return llvm::createStringError("scheme (" + name + ", " + kind + ") " +
                                   problem);
  };
  if (name.empty() || kind.empty())
    return refuse("needs both a quant type and a kind");
  if (const Scheme *first = lookup(name, kind))
    return refuse("is already registered by " + first->origin);
  if (!scheme.getConfig)
    return refuse("has no getConfig");
  if (!hasQuantType(name))
    quantTypes.push_back(name);
  schemes[{name, kind.str()}] = std::move(scheme);
  return llvm::Error::success();
}

/// The fields of `traits` that name other quant types.
template <typename Traits>
static auto getNamedTypes(Traits &traits) {
  SmallVector<decltype(&traits.perToken)> names = {
      &traits.perToken, &traits.forHead, &traits.forLastBlocks};
  llvm::append_range(names, llvm::make_pointer_range(traits.wider));
  llvm::append_range(names, llvm::make_pointer_range(traits.narrower));
  return names;
}

llvm::Error SchemeRegistry::setTraits(StringRef quantType,
                                      SchemeTraits traits) {
  std::string name = normalize(quantType);
  auto refuse = [&](const Twine &problem) {
    return llvm::createStringError("quant type '" + name + "' " + problem);
  };
  for (double cost : {traits.time, traits.weightBits})
    if (!std::isfinite(cost) || cost <= 0)
      return refuse("needs a positive time and weightBits");
  for (std::string &alias : traits.aliases) {
    alias = StringRef(alias).trim().upper();
    if (alias.empty() || hasQuantType(alias) || normalize(alias) != alias)
      return refuse("cannot have the alias '" + alias + "'");
  }
  if (!traitsByType.try_emplace(name, std::move(traits)).second)
    return refuse("already has traits");
  // Earlier traits may name this quant type by an alias.
  for (SchemeTraits &each : llvm::make_second_range(traitsByType))
    for (std::string *other : getNamedTypes(each))
      *other = normalize(*other);
  return llvm::Error::success();
}

llvm::Error SchemeRegistry::verify() const {
  for (const auto &[name, traits] : traitsByType) {
    if (!hasQuantType(name))
      return llvm::createStringError("quant type '" + name +
                                     "' has traits, but no scheme");
    for (const std::string *other : getNamedTypes(traits))
      if (!other->empty() && !hasQuantType(*other))
        return llvm::createStringError("the traits of '" + name + "' name '" +
                                       *other + "', which has no scheme");
  }
  return llvm::Error::success();
}

const SchemeTraits &SchemeRegistry::getTraits(StringRef quantType) const {
  static const SchemeTraits kDefaults;
  auto found = traitsByType.find(normalize(quantType));
  return found == traitsByType.end() ? kDefaults : found->second;
}

SmallVector<StringRef>
SchemeRegistry::getWiderForms(StringRef quantType) const {
  SmallVector<StringRef> forms;
  for (const std::string &other : quantTypes)
    if (llvm::is_contained(getTraits(quantType).wider, other) ||
        llvm::is_contained(getTraits(other).narrower, normalize(quantType)))
      forms.push_back(other);
  auto getCost = [&](StringRef form) {
    return std::tuple(getTraits(form).time, getTraits(form).weightBits, form);
  };
  llvm::sort(forms,
             [&](StringRef a, StringRef b) { return getCost(a) < getCost(b); });
  return forms;
}

const Scheme *SchemeRegistry::lookup(StringRef quantType,
                                     StringRef kind) const {
  auto found = schemes.find({normalize(quantType), kind.str()});
  return found == schemes.end() ? nullptr : &found->second;
}

std::vector<std::string> SchemeRegistry::getKinds(StringRef quantType) const {
  std::vector<std::string> kinds;
  for (const auto &[key, scheme] : schemes)
    if (key.first == normalize(quantType))
      kinds.push_back(key.second);
  return kinds;
}

bool SchemeRegistry::hasQuantType(StringRef quantType) const {
  return llvm::is_contained(quantTypes, normalize(quantType));
}

LayerConfig getLinearConfig(MLIRContext *context, StringRef quantType,
                            const SchemeOptions &options) {
  const Scheme *scheme =
      getRegistry<SchemeRegistry>(context).lookup(quantType, "linear");
  return scheme ? scheme->getConfig(context, options) : LayerConfig();
}

} // namespace mlir::qgraph
