//===- Device.h - Where the JIT's models run --------------------*- C++ -*-===//

#ifndef QGRAPH_LIB_EXECUTION_DEVICE_H
#define QGRAPH_LIB_EXECUTION_DEVICE_H

#include "Execution/Executable.h"

namespace mlir::qgraph {

/// A runtime, and one context of it.
class Device {
public:
  virtual ~Device() = default;

  qrt_context *getContext() const { return context; }
  /// The context's last failure.
  virtual llvm::Error takeError() const = 0;
  /// Such as "instruction set avx2, 2 threads".
  virtual std::string describe() const = 0;
  /// A function of the runtime, or null.
  virtual void *lookup(StringRef name) const = 0;

  /// The functions of the runtime that `module` declares.
  std::vector<std::pair<std::string, void *>>
  findCallees(ModuleOp module) const;

  /// Points input number `index` at memory that a run may read, and write if
  /// `isWritten`.
  virtual llvm::Error place(size_t index, qrt_tensor &input,
                            bool isWritten) = 0;
  /// Ends a run, and points its results at host memory.
  virtual llvm::Error collect(MutableArrayRef<qrt_tensor> results) = 0;

  /// Waits for the work that a failed run left queued, and forgets its faults.
  virtual void drain() {}

protected:
  qrt_context *context = nullptr;
};

llvm::Expected<std::unique_ptr<Device>>
openCpu(const ExecutableOptions &options);
/// The CPU, with the accelerator of that target beside it.
llvm::Expected<std::unique_ptr<Device>>
openAccelerator(StringRef target, const ExecutableOptions &options);
llvm::Expected<std::unique_ptr<Device>>
openCuda(const ExecutableOptions &options);

inline int64_t getByteSize(const qrt_tensor &tensor) {
  return getNumElements(ArrayRef(tensor.shape, tensor.rank)) *
         getElementSize(tensor.dtype);
}

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_EXECUTION_DEVICE_H
