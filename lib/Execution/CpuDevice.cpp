//===- CpuDevice.cpp - Running the JIT's models on the CPU ----------------===//

#include "Execution/Device.h"
#include "Execution/DeviceFiles.h"
#include "qrt/cpu.h"
#include "llvm/ADT/StringSwitch.h"

#include <map>

namespace mlir::qgraph {

namespace {
class CpuDevice : public Device {
public:
  ~CpuDevice() override { qrt_cpu_context_destroy(context); }

  llvm::Error open(const ExecutableOptions &options) {
    qrt_context_options own = {sizeof(own), options.threads, options.userData};
    return qrt_cpu_context_create(&own, &context) == QRT_OK
               ? llvm::Error::success()
               : takeError();
  }

  llvm::Error takeError() const override {
    return llvm::createStringError(Twine(qrt_cpu_context_error(context)));
  }

  std::string describe() const override {
    int threads = qrt_cpu_context_threads(context);
    return ("instruction set " + Twine(qrt_cpu_context_isa(context)) + ", " +
            Twine(threads) + (threads == 1 ? " thread" : " threads"))
        .str();
  }

  void *lookup(StringRef name) const override {
#define CALL(call)                                                             \
  Case("qrt_cpu_" #call, reinterpret_cast<void *>(&qrt_cpu_##call))
    return llvm::StringSwitch<void *>(name)
        .CALL(abi_version)
        .CALL(arena)
        .CALL(avg_pool2d)
        .CALL(check_input)
        .CALL(context_accelerator)
        .CALL(context_threads)
        .CALL(conv2d)
        .CALL(conv2d_prepare)
        .CALL(copy_output)
        .CALL(dequantize)
        .CALL(fail)
        .CALL(layer_destroy)
        .CALL(linear)
        .CALL(linear_prepare)
        .CALL(lookup)
        .CALL(matmul)
        .CALL(max_pool2d)
        .CALL(moe)
        .CALL(packed_linear)
        .CALL(packed_prepare)
        .CALL(packed_rows)
        .CALL(parallel_for)
        .CALL(quantize)
        .CALL(quantize_rows)
        .CALL(reconstruct)
        .CALL(set_output)
        .CALL(weight_quantize)
        .Default(nullptr);
#undef CALL
  }

  llvm::Error place(size_t index, qrt_tensor &input, bool isWritten) override {
    if (isWritten) {
      const auto *begin = static_cast<const char *>(input.data);
      copies[index].assign(begin, begin + getByteSize(input));
      input.data = copies[index].data();
    }
    return llvm::Error::success();
  }

  llvm::Error collect(MutableArrayRef<qrt_tensor>) override {
    return llvm::Error::success();
  }

private:
  std::map<size_t, std::vector<char>> copies;
};

/// Inputs and results are on the host, and the model makes its own copies.
class AcceleratedCpu final : public CpuDevice {
public:
  explicit AcceleratedCpu(StringRef target)
      : target(target), prefix(("qrt_" + target + "_").str()) {}
  ~AcceleratedCpu() override {
    if (accelerator)
      find<void(qrt_context *)>("context_destroy")(accelerator);
  }

  llvm::Error attach(const ExecutableOptions &options) {
    if (llvm::Error error = loadDeviceRuntime(target).moveInto(library))
      return error;
    qrt_device_options own = {};
    own.size = sizeof(own);
    own.device = number = options.device;
    if (find<qrt_status(const qrt_device_options *, qrt_context **)>(
            "context_create")(&own, &accelerator) != QRT_OK)
      return llvm::createStringError(
          Twine(find<const char *(const qrt_context *)>("context_error")(
              accelerator)));
    qrt_cpu_context_set_accelerator(context, accelerator);
    return llvm::Error::success();
  }

  std::string describe() const override {
    return target + " device " + std::to_string(number) + "; on the host, " +
           CpuDevice::describe();
  }

  void *lookup(StringRef name) const override {
    return name.starts_with(prefix)
               ? library.getAddressOfSymbol(name.str().c_str())
               : CpuDevice::lookup(name);
  }

  void drain() override {
    find<qrt_status(qrt_context *)>("synchronize")(accelerator);
  }

private:
  template <typename Function>
  Function *find(StringRef call) const {
    return reinterpret_cast<Function *>(
        library.getAddressOfSymbol((prefix + call.str()).c_str()));
  }

  std::string target, prefix;
  mutable llvm::sys::DynamicLibrary library;
  qrt_context *accelerator = nullptr;
  int number = 0;
};
} // namespace

llvm::Expected<std::unique_ptr<Device>>
openCpu(const ExecutableOptions &options) {
  if (options.device != 0)
    return llvm::createStringError("the CPU has no device " +
                                   Twine(options.device));
  auto device = std::make_unique<CpuDevice>();
  if (llvm::Error error = device->open(options))
    return error;
  return device;
}

llvm::Expected<std::unique_ptr<Device>>
openAccelerator(StringRef target, const ExecutableOptions &options) {
  auto device = std::make_unique<AcceleratedCpu>(target);
  if (llvm::Error error = device->open(options))
    return error;
  if (llvm::Error error = device->attach(options))
    return error;
  return device;
}

} // namespace mlir::qgraph
