//===- CpuDevice.cpp - Running the JIT's models on the CPU ----------------===//

#include "Execution/Device.h"
#include "qrt/cpu.h"
#include "llvm/ADT/StringSwitch.h"

#include <map>

namespace mlir::qgraph {

namespace {
class CpuDevice final : public Device {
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
        .CALL(arena)
        .CALL(avg_pool2d)
        .CALL(check_input)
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

} // namespace mlir::qgraph
