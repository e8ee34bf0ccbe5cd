//===- Scheme.cpp - The scheme registry -----------------------------------===//

#include "qgraph/Scheme.h"
#include "Schemes/Builtin.h"

MLIR_DEFINE_EXPLICIT_TYPE_ID(mlir::qgraph::SchemeRegistry)

namespace mlir::qgraph {

std::string SchemeRegistry::normalize(StringRef quantType) {
  std::string name = quantType.trim().upper();
  return name == "A8W8" ? "W8A8" : name;
}

SchemeRegistry::SchemeRegistry() {
  // Fusion tries the latest scheme first, and float accepts any layer.
  addFloatScheme(*this);
  addW8A8Scheme(*this);
  addW8A8DynamicScheme(*this);
  addA8W4Scheme(*this);
  addA16W8Scheme(*this);
  addPackedSchemes(*this);
}

llvm::Error SchemeRegistry::add(StringRef quantType, StringRef kind,
                                Scheme scheme) {
  std::string name = normalize(quantType);
  if (const Scheme *first = lookup(name, kind))
    return llvm::createStringError("scheme (" + name + ", " + kind +
                                   ") is already registered by " +
                                   first->origin);
  if (!hasQuantType(name))
    quantTypes.push_back(name);
  schemes[{name, kind.str()}] = std::move(scheme);
  return llvm::Error::success();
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

} // namespace mlir::qgraph
