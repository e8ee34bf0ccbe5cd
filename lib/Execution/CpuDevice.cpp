//===- CpuDevice.cpp - Running the JIT's models on the CPU ----------------===//

#include "Execution/Device.h"
#include "qrt/cpu.h"

#include <map>

namespace mlir::qgraph {

namespace {
/// Inputs and results are on the host. A model that offloads layers to an
/// accelerator makes its own copies.
class CpuDevice final : public Device {
public:
  llvm::Error open(const ExecutableOptions &options, StringRef name) {
    if (name.empty() && options.device != 0)
      return llvm::createStringError("the CPU has no device " +
                                     Twine(options.device));
    if (llvm::Error error = runtime.openCpu(options.threads, options.userData))
      return error;
    qrt_cpu_context_allow_float_winograd(runtime.get(),
                                         options.mayTransformFloats);
    if (name.empty())
      return llvm::Error::success();
    if (llvm::Error error =
            accelerator.emplace().openDevice(name, options.device))
      return error;
    qrt_cpu_context_set_accelerator(runtime.get(), accelerator->get());
    preamble =
        (name + " device " + Twine(options.device) + "; on the host, ").str();
    return llvm::Error::success();
  }

  std::string describe() const override {
    int threads = qrt_cpu_context_threads(runtime.get());
    return (preamble + "instruction set " + qrt_cpu_context_isa(runtime.get()) +
            ", " + Twine(threads) + (threads == 1 ? " thread" : " threads"))
        .str();
  }

  void *lookup(StringRef name) const override {
    void *address = accelerator ? accelerator->lookup(name) : nullptr;
    return address ? address : runtime.lookup(name);
  }

  llvm::Error place(size_t index, qrt_tensor &input, bool isWritten) override {
    if (isWritten) {
      const auto *begin = static_cast<const char *>(input.data);
      copies[index].assign(begin, begin + getByteSize(input));
      input.data = copies[index].data();
    }
    return llvm::Error::success();
  }

  qrt_status makeCalls(function_ref<qrt_status()> run) override {
    auto call = [](void *own) {
      return (*static_cast<decltype(run) *>(own))();
    };
    return qrt_cpu_keep_threads(runtime.get(), call, &run);
  }

  void drain() override {
    if (accelerator)
      accelerator->synchronize();
  }

private:
  std::optional<RuntimeContext> accelerator;
  /// What the description says about the accelerator.
  std::string preamble;
  /// Of the inputs that a run overwrites, by number.
  std::map<size_t, std::vector<char>> copies;
};
} // namespace

llvm::Expected<std::unique_ptr<Device>>
openCpu(const ExecutableOptions &options, StringRef accelerator) {
  auto device = std::make_unique<CpuDevice>();
  if (llvm::Error error = device->open(options, accelerator))
    return error;
  return device;
}

} // namespace mlir::qgraph
