//===- QGraph.cpp - The C API of QGraph's dialects and passes -------------===//

#include "qgraph-c/QGraph.h"
#include "mlir/CAPI/Pass.h"
#include "mlir/CAPI/Registration.h"
#include "qgraph/Dialect/QGraph.h"
#include "qgraph/Dialect/QKernel.h"
#include "qgraph/Passes.h"
#include "qgraph/Registration.h"

using namespace mlir::qgraph;

#define GEN_PASS_REGISTRATION
#include "qgraph/Passes.h.inc"

#include "qgraph/Passes.capi.cpp.inc"

MLIR_DEFINE_CAPI_DIALECT_REGISTRATION(QGraph, qgraph, QGraphDialect)
MLIR_DEFINE_CAPI_DIALECT_REGISTRATION(QKernel, qkernel,
                                      mlir::qkernel::QKernelDialect)

void mlirRegisterQGraph(MlirDialectRegistry registry) {
  registerQGraph(*unwrap(registry));
}
