//===- DeviceFiles.h - Finding toolkits, and our runtimes -------*- C++ -*-===//

#ifndef QGRAPH_LIB_EXECUTION_DEVICEFILES_H
#define QGRAPH_LIB_EXECUTION_DEVICEFILES_H

#include "mlir/Support/LLVM.h"
#include "llvm/Support/DynamicLibrary.h"
#include "llvm/Support/Error.h"

namespace mlir::qgraph {

/// The folder that CUDA_HOME, CUDA_PATH or CUDA_ROOT names, else the one of the
/// nvcc on PATH, else /usr/local/cuda.
llvm::Expected<std::string> findCudaToolkit();

/// The path of libqrt_`runtime`.`extension`: in QGRAPH_RUNTIME_PATH, else in
/// ../lib from the running tool.
llvm::Expected<std::string> findDeviceRuntime(StringRef runtime,
                                              StringRef extension);

/// The tools do not link these, so that they start without a vendor's SDK.
llvm::Expected<llvm::sys::DynamicLibrary> loadDeviceRuntime(StringRef runtime);
/// The error for a runtime of another version.
llvm::Error refuseRuntime(StringRef path, const Twine &reason);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_EXECUTION_DEVICEFILES_H
