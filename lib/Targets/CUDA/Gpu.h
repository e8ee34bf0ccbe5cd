//===- Gpu.h - What CUDA code and its runtime agree on ----------*- C++ -*-===//

#ifndef QGRAPH_LIB_TARGETS_CUDA_GPU_H
#define QGRAPH_LIB_TARGETS_CUDA_GPU_H

#include "mlir/IR/BuiltinTypes.h"

namespace mlir::qgraph {

constexpr StringLiteral kCudaRuntime = "cuda";

/// The 64-bit words of arguments that qrt_cuda_launch passes.
constexpr int64_t kMaxKernelWords = 509;
/// The words that a kernel's argument takes.
inline int64_t countWords(Type type) {
  auto buffer = dyn_cast<MemRefType>(type);
  return buffer ? 3 + 2 * buffer.getRank() : 1;
}

/// The gpu.module, and the global that machine code generation fills from it.
constexpr StringLiteral kGpuModule = "qgraph_kernels", kGpuCode = "qgraph_ptx";

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_TARGETS_CUDA_GPU_H
