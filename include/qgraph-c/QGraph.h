//===- QGraph.h - The C API of QGraph's dialects and passes -------*- C -*-===//

#ifndef QGRAPH_C_QGRAPH_H
#define QGRAPH_C_QGRAPH_H

#include "mlir-c/IR.h"
#include "qgraph/Version.h"

// mlirRegisterQGraphPasses(), and for each pass, such as QuantPrepare,
// mlirRegisterQGraphQuantPrepare() and mlirCreateQGraphQuantPrepare().
#include "qgraph/Passes.capi.h.inc"

#ifdef __cplusplus
extern "C" {
#endif

MLIR_DECLARE_CAPI_DIALECT_REGISTRATION(QGraph, qgraph);
MLIR_DECLARE_CAPI_DIALECT_REGISTRATION(QKernel, qkernel);

/// Adds QGraph's dialects, and the upstream dialects and interfaces that its
/// passes need.
MLIR_CAPI_EXPORTED void mlirRegisterQGraph(MlirDialectRegistry registry);

#ifdef __cplusplus
}
#endif

#endif // QGRAPH_C_QGRAPH_H
