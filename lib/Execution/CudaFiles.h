//===- CudaFiles.h - Finding the CUDA toolkit and our runtime for it -*- C++
//-*-===//

#ifndef QGRAPH_LIB_EXECUTION_CUDAFILES_H
#define QGRAPH_LIB_EXECUTION_CUDAFILES_H

#include "mlir/Support/LLVM.h"
#include "llvm/Support/Error.h"

namespace mlir::qgraph {

/// The folder that CUDA_HOME, CUDA_PATH or CUDA_ROOT names, else the one of the
/// nvcc on PATH, else /usr/local/cuda.
llvm::Expected<std::string> findCudaToolkit();

/// The path of libqrt_cuda.`extension`, in ../lib from the running tool.
llvm::Expected<std::string> findCudaRuntime(StringRef extension);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_EXECUTION_CUDAFILES_H
