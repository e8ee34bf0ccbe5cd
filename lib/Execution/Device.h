//===- Device.h - Where the JIT's models run --------------------*- C++ -*-===//

#ifndef QGRAPH_LIB_EXECUTION_DEVICE_H
#define QGRAPH_LIB_EXECUTION_DEVICE_H

#include "Execution/Executable.h"
#include "Execution/RuntimeContext.h"

namespace mlir::qgraph {

/// Where a model runs, and how tensors get there and back.
class Device {
public:
  virtual ~Device() = default;

  /// The context that the model runs in.
  const RuntimeContext &getRuntime() const { return runtime; }
  /// Such as "instruction set avx2, 2 threads".
  virtual std::string describe() const = 0;
  /// A function that the model may call, or null.
  virtual void *lookup(StringRef name) const { return runtime.lookup(name); }

  /// The functions of the runtime that `module` declares.
  std::vector<std::pair<std::string, void *>>
  findCallees(ModuleOp module) const;

  /// Points input number `index` at memory that a run may read, and write if
  /// `isWritten`.
  virtual llvm::Error place(size_t index, qrt_tensor &input,
                            bool isWritten) = 0;
  /// Returns what `run` does, which makes a model's calls.
  virtual qrt_status makeCalls(function_ref<qrt_status()> run) { return run(); }
  /// Ends a run, and points its results at host memory.
  virtual llvm::Error collect(MutableArrayRef<qrt_tensor> results) {
    return llvm::Error::success();
  }

  /// Waits for the work that a failed run left queued, and forgets its faults.
  virtual void drain() = 0;

protected:
  RuntimeContext runtime;
};

/// The CPU, and beside it the device of the runtime `accelerator`, if one is
/// named.
llvm::Expected<std::unique_ptr<Device>>
openCpu(const ExecutableOptions &options, StringRef accelerator = "");
llvm::Expected<std::unique_ptr<Device>>
openGpu(StringRef runtime, const ExecutableOptions &options);

inline int64_t getByteSize(const qrt_tensor &tensor) {
  return getNumElements(ArrayRef(tensor.shape, tensor.rank)) *
         getElementSize(tensor.dtype);
}

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_EXECUTION_DEVICE_H
