//===- DeviceFiles.cpp - Finding toolkits, and our runtimes ---------------===//

#include "Execution/DeviceFiles.h"
#include "qrt/qrt.h"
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

llvm::Expected<std::string> findDeviceRuntime(StringRef runtime,
                                              StringRef extension) {
  std::string file = ("libqrt_" + runtime + "." + extension).str();
  if (auto given =
          llvm::sys::Process::FindInEnvPath("QGRAPH_RUNTIME_PATH", file))
    return *given;
  std::string path =
      getPrefix(fs::getMainExecutable("", nullptr)) + "/lib/" + file;
  if (fs::exists(path))
    return path;
  return llvm::createStringError(
      "target '" + runtime + "' needs '" + path +
      "', which is missing; build it where CMake finds the vendor's SDK (the "
      "CUDA toolkit, or XPU_SDK_ROOT), and name its folder in "
      "QGRAPH_RUNTIME_PATH if that is another");
}

llvm::Expected<llvm::sys::DynamicLibrary> loadDeviceRuntime(StringRef runtime) {
  llvm::Expected<std::string> path = findDeviceRuntime(runtime, "so");
  if (!path)
    return path.takeError();
  std::string problem;
  auto library = llvm::sys::DynamicLibrary::getLibrary(path->c_str(), &problem);
  if (!library.isValid())
    return llvm::createStringError(
        "cannot load '" + *path + "': " + problem +
        "; LD_LIBRARY_PATH must lead to the vendor's libraries");
  for (StringRef call : {"abi_version", "context_create", "context_destroy",
                         "context_error", "synchronize"})
    if (std::string name = ("qrt_" + runtime + "_" + call).str();
        !library.getAddressOfSymbol(name.c_str()))
      return refuseRuntime(*path, "it lacks " + name);
  int32_t version = reinterpret_cast<int32_t (*)()>(library.getAddressOfSymbol(
      ("qrt_" + runtime + "_abi_version").str().c_str()))();
  if (version != QRT_ABI_VERSION)
    return refuseRuntime(*path, "it has ABI version " + Twine(version));
  return library;
}

llvm::Error refuseRuntime(StringRef path, const Twine &reason) {
  return llvm::createStringError(
      "cannot load '" + path + "': " + reason +
      "; these tools need a runtime of ABI version " + Twine(QRT_ABI_VERSION) +
      ", so build it from their sources");
}

} // namespace mlir::qgraph
