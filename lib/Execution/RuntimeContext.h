//===- RuntimeContext.h - A context of one of the runtimes ------*- C++ -*-===//

#ifndef QGRAPH_LIB_EXECUTION_RUNTIMECONTEXT_H
#define QGRAPH_LIB_EXECUTION_RUNTIMECONTEXT_H

#include "mlir/Support/LLVM.h"
#include "qrt/qrt.h"
#include "llvm/Support/DynamicLibrary.h"
#include "llvm/Support/Error.h"

namespace mlir::qgraph {

/// Owns a context, and finds the functions of its runtime by name. The CPU's
/// runtime is linked in, and any other is loaded from its shared library.
class RuntimeContext {
public:
  RuntimeContext() = default;
  RuntimeContext(const RuntimeContext &) = delete;
  RuntimeContext &operator=(const RuntimeContext &) = delete;
  ~RuntimeContext();

  llvm::Error openCpu(int threads, void *userData);
  llvm::Error openDevice(StringRef runtime, int number);

  /// Null until it is opened.
  qrt_context *get() const { return context; }
  /// The message of the last call that failed.
  std::string getError() const;
  /// Turns the result of a call into an error with that message.
  llvm::Error check(qrt_status status) const;
  /// Waits for an accelerator's queued work.
  qrt_status synchronize() const;

  /// The address of a symbol such as qrt_cpu_linear; null unless it is one of
  /// this runtime's functions.
  void *lookup(StringRef symbol) const;
  /// The same by the name without its prefix, such as `linear`.
  template <typename Function>
  Function *find(StringRef call) const {
    return reinterpret_cast<Function *>(lookup(prefix + call.str()));
  }

private:
  template <typename Options>
  llvm::Error create(const Options &options);

  std::string prefix;
  /// Invalid for the CPU.
  mutable llvm::sys::DynamicLibrary library;
  qrt_context *context = nullptr;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_EXECUTION_RUNTIMECONTEXT_H
