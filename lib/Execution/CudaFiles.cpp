//===- CudaFiles.cpp - Finding the CUDA toolkit and our runtime for it ----===//

#include "Execution/CudaFiles.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Program.h"

namespace mlir::qgraph {

namespace fs = llvm::sys::fs;

/// The folder above the bin/ that holds `program`.
static std::string getPrefix(StringRef program) {
  SmallString<128> path;
  if (fs::real_path(program, path))
    path = program;
  return llvm::sys::path::parent_path(llvm::sys::path::parent_path(path)).str();
}

static std::string chooseToolkit() {
  for (StringRef name : {"CUDA_HOME", "CUDA_PATH", "CUDA_ROOT"})
    if (auto folder = llvm::sys::Process::GetEnv(name);
        folder && !folder->empty())
      return *folder;
  llvm::ErrorOr<std::string> nvcc = llvm::sys::findProgramByName("nvcc");
  return nvcc ? getPrefix(*nvcc) : "/usr/local/cuda";
}

llvm::Expected<std::string> findCudaToolkit() {
  std::string folder = chooseToolkit();
  if (fs::exists(folder + "/nvvm/libdevice/libdevice.10.bc"))
    return folder;
  return llvm::createStringError(
      "target 'cuda' needs the CUDA toolkit, but '" + folder +
      "' has no nvvm/libdevice/libdevice.10.bc; set CUDA_HOME");
}

llvm::Expected<std::string> findCudaRuntime(StringRef extension) {
  std::string path = getPrefix(fs::getMainExecutable("", nullptr)) +
                     "/lib/libqrt_cuda." + extension.str();
  if (fs::exists(path))
    return path;
  return llvm::createStringError(
      "target 'cuda' needs '" + path +
      "', which is built only where CMake finds the CUDA toolkit");
}

} // namespace mlir::qgraph
