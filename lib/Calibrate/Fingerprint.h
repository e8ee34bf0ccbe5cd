//===- Fingerprint.h - Hashes of what a model computes ----------*- C++ -*-===//

#ifndef QGRAPH_LIB_CALIBRATE_FINGERPRINT_H
#define QGRAPH_LIB_CALIBRATE_FINGERPRINT_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::qgraph {

/// Locations, annotations and the order of constants do not count.
struct Fingerprint {
  std::string operations, constants;
};

Fingerprint getFingerprint(ModuleOp module);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_CALIBRATE_FINGERPRINT_H
