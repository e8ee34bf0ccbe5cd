//===- Gpu.h - The steps of stage 5 that only a GPU needs -------*- C++ -*-===//

#ifndef QGRAPH_LIB_TARGETS_CUDA_GPU_H
#define QGRAPH_LIB_TARGETS_CUDA_GPU_H

#include "Lowering/Calls/CallSequence.h"
#include "Lowering/Calls/Program.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "qgraph/Dialect/QKernel.h"

namespace mlir::qgraph {

/// The 64-bit words of arguments that qrt_cuda_launch passes.
constexpr int64_t kMaxKernelWords = 509;
/// The words that a kernel's argument takes.
int64_t countWords(Type type);

/// The gpu.module, and the global that machine code generation fills from it.
constexpr StringLiteral kGpuModule = "qgraph_kernels", kGpuCode = "qgraph_ptx";

/// Makes a kernel of each store that the host would do.
void moveStoresToGpu(func::FuncOp function);

/// Keeps the reads inside linalg ops away from empty tensors.
void guardGathers(func::FuncOp function, RuntimeBuilder &builder);
/// Reports a buffer that needs the heap, or that only the host could touch.
LogicalResult verifyStaysOnGpu(func::FuncOp function);

/// The loop kernels of a module, and the calls that load and launch them.
class GpuKernels {
public:
  /// Moves the kernels that the module launches into one gpu.module.
  GpuKernels(ModuleOp module, RuntimeBuilder &builder);

  /// Puts a qrt_cuda_program at `slot`, and uploads the constants that runs
  /// read.
  void emitPrepare(CallSequence &calls, const Program &program, Value table,
                   Value slot);
  void emitLaunch(CallSequence &calls, qkernel::LaunchOp op, Value slot);
  /// Replaces a load by the host with a copy, which waits for the device.
  void emitRead(CallSequence &calls, memref::LoadOp op);

private:
  void add(func::FuncOp function, Block &body);
  Value toWord(Value scalar);

  RuntimeBuilder &b;
  DenseMap<StringAttr, int64_t> numbers;
  /// Those of all assertions, each with its NUL.
  std::string messages;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_TARGETS_CUDA_GPU_H
