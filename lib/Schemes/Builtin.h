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

/// Symmetric int8 in [-127, 127].
inline SpecAttr getSymmetricInt8(MLIRContext *context, Granularity granularity,
                                 bool dynamic = false) {
  return SpecAttr::get(context, IntegerType::get(context, 8), -127, 127,
                       /*symmetric=*/true, granularity, dynamic, "minmax");
}

inline SpecAttr getInt8Weights(MLIRContext *context,
                               const SchemeOptions &options) {
  return getSymmetricInt8(context, options.perChannel ? Granularity::Channel
                                                      : Granularity::Tensor);
}

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_SCHEMES_BUILTIN_H
