//===- Offload.h - Buffers on an accelerator --------------------*- C++ -*-===//

#ifndef QGRAPH_LIB_TARGETS_OFFLOAD_OFFLOAD_H
#define QGRAPH_LIB_TARGETS_OFFLOAD_OFFLOAD_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "qgraph/Dialect/QKernel.h"

namespace mlir::qgraph {

/// The calls that copy their first buffer into their second.
constexpr StringLiteral kUpload = "upload", kDownload = "download";

/// The copies on the device of the tensors in one block.
class DeviceCopies {
public:
  /// Uploads `tensor`, unless it or a reshape's source is there already.
  Value get(OpBuilder &builder, Value tensor, int32_t dtype);
  /// Downloads `buffer` into a new host buffer, and returns its tensor.
  Value download(OpBuilder &builder, Value buffer, int32_t dtype);

private:
  DenseMap<Value, Value> buffers;
};

/// After bufferization, erases the downloads that only the device would read.
void eraseUnreadDownloads(func::FuncOp function);

/// Whether the user takes this operand as device memory.
bool isDeviceBuffer(OpOperand &use);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_TARGETS_OFFLOAD_OFFLOAD_H
