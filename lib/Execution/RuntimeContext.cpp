//===- RuntimeContext.cpp - A context of one of the runtimes --------------===//

#include "Execution/RuntimeContext.h"
#include "Execution/DeviceFiles.h"
#include "qrt/cpu.h"
#include "llvm/ADT/StringSwitch.h"

namespace mlir::qgraph {

RuntimeContext::~RuntimeContext() {
  if (context)
    find<void(qrt_context *)>("context_destroy")(context);
}

template <typename Options>
llvm::Error RuntimeContext::create(const Options &options) {
  using Create = qrt_status(const Options *, qrt_context **);
  return check(find<Create>("context_create")(&options, &context));
}

llvm::Error RuntimeContext::openCpu(int threads, void *userData) {
  prefix = "qrt_cpu_";
  return create(
      qrt_context_options{sizeof(qrt_context_options), threads, userData});
}

llvm::Error RuntimeContext::openDevice(StringRef runtime, int number) {
  prefix = ("qrt_" + runtime + "_").str();
  if (llvm::Error error = loadDeviceRuntime(runtime).moveInto(library))
    return error;
  qrt_device_options options = {};
  options.size = sizeof(options);
  options.device = number;
  return create(options);
}

std::string RuntimeContext::getError() const {
  return find<const char *(const qrt_context *)>("context_error")(context);
}

llvm::Error RuntimeContext::check(qrt_status status) const {
  if (status == QRT_OK)
    return llvm::Error::success();
  return llvm::createStringError(getError());
}

qrt_status RuntimeContext::synchronize() const {
  return find<qrt_status(qrt_context *)>("synchronize")(context);
}

void *RuntimeContext::lookup(StringRef symbol) const {
  if (!symbol.starts_with(prefix))
    return nullptr;
  if (library.isValid())
    return library.getAddressOfSymbol(symbol.str().c_str());
  return llvm::StringSwitch<void *>(symbol)
#define QRT_FUNCTION(name) .Case(#name, reinterpret_cast<void *>(&name))
#include "CpuFunctions.inc"
#undef QRT_FUNCTION
      .Default(nullptr);
}

} // namespace mlir::qgraph
