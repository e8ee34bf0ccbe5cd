//===- Builtin.h - The built-in schemes -------------------------*- C++ -*-===//

#ifndef QGRAPH_LIB_SCHEMES_BUILTIN_H
#define QGRAPH_LIB_SCHEMES_BUILTIN_H

#include "qgraph/Scheme.h"

namespace mlir::qgraph {

constexpr const char *kBuiltinOrigin = "QGraph";

void addFloatScheme(SchemeRegistry &registry);
void addW8A8Scheme(SchemeRegistry &registry);
void addW8A8DynamicScheme(SchemeRegistry &registry);
void addA8W4Scheme(SchemeRegistry &registry);
void addA16W8Scheme(SchemeRegistry &registry);
void addWNA16Schemes(SchemeRegistry &registry);
void addW4A8DynamicScheme(SchemeRegistry &registry);

// What several schemes share.

struct StaticScheme {
  unsigned activationBits;
  /// Weights are symmetric in [-maxWeight, maxWeight].
  int64_t maxWeight;
  bool deriveBias;
};

/// Registers every built-in layer kind.
void addStaticScheme(SchemeRegistry &registry, StringRef quantType,
                     StaticScheme scheme);

/// Registers the kinds whose weights can be packed, with codes of `bits`. Their
/// inputs stay float unless `roundsTokens`.
void addPackedScheme(SchemeRegistry &registry, StringRef quantType, int bits,
                     bool roundsTokens);

inline SpecAttr getSymmetricInt8(MLIRContext *context, Granularity granularity,
                                 bool dynamic, int64_t max = 127) {
  return SpecAttr::get(context, IntegerType::get(context, 8), -max, max,
                       /*symmetric=*/true, granularity, dynamic, "minmax");
}

inline SpecAttr getWeights(MLIRContext *context, const SchemeOptions &options,
                           int64_t max = 127) {
  return getSymmetricInt8(
      context, options.perChannel ? Granularity::Channel : Granularity::Tensor,
      /*dynamic=*/false, max);
}

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_SCHEMES_BUILTIN_H
