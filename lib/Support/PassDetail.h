//===- PassDetail.h - What the generated pass bases include -----*- C++ -*-===//

#ifndef QGRAPH_LIB_SUPPORT_PASSDETAIL_H
#define QGRAPH_LIB_SUPPORT_PASSDETAIL_H

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Pass/PassManager.h"
#include "qgraph/Dialect/QGraph.h"
#include "qgraph/Dialect/QKernel.h"
#include "qgraph/Passes.h"

#endif // QGRAPH_LIB_SUPPORT_PASSDETAIL_H
