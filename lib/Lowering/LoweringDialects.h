//===- LoweringDialects.h - The dialects that stage 5 creates ---*- C++ -*-===//

#ifndef QGRAPH_LIB_LOWERING_LOWERINGDIALECTS_H
#define QGRAPH_LIB_LOWERING_LOWERINGDIALECTS_H

#include "Support/PassDetail.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#endif // QGRAPH_LIB_LOWERING_LOWERINGDIALECTS_H
