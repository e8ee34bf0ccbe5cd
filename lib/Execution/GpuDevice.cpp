//===- GpuDevice.cpp - Running the JIT's models on a GPU ------------------===//

#include "Execution/Device.h"
#include "qrt/cuda.h"

#include <map>

/// A function of the loaded runtime, which has the interface of qrt/cuda.h.
#define CALL(name) runtime.find<decltype(qrt_cuda_##name)>(#name)

namespace mlir::qgraph {

namespace {
class GpuDevice final : public Device {
public:
  ~GpuDevice() override {
    for (auto &[index, input] : inputs)
      CALL(program_destroy)(input.owner);
  }

  llvm::Error open(StringRef name, int number) {
    title = name.upper() + " device " + std::to_string(number);
    return runtime.openDevice(name, number);
  }

  std::string describe() const override {
    return title + ", with the copies of inputs and results";
  }

  llvm::Error place(size_t index, qrt_tensor &tensor, bool) override {
    qrt_context *context = runtime.get();
    Input &input = inputs[index];
    int64_t bytes = getByteSize(tensor);
    const void *source = std::exchange(tensor.data, input.data);
    if (bytes <= input.capacity)
      return runtime.check(CALL(copy)(context, input.data, source, bytes));
    CALL(program_destroy)(std::exchange(input, {}).owner);
    tensor.data = const_cast<void *>(source);
    if (CALL(program_prepare)(context, nullptr, 0, nullptr, &input.owner) !=
            QRT_OK ||
        CALL(program_upload)(context, input.owner, &tensor.data, bytes) !=
            QRT_OK)
      return llvm::createStringError(runtime.getError());
    input.data = tensor.data;
    input.capacity = bytes;
    return llvm::Error::success();
  }

  llvm::Error collect(MutableArrayRef<qrt_tensor> results) override {
    if (llvm::Error error = runtime.check(runtime.synchronize()))
      return error;
    outputs.resize(results.size());
    for (auto [result, output] : llvm::zip_equal(results, outputs)) {
      output.resize(getByteSize(result));
      if (llvm::Error error = runtime.check(CALL(copy)(
              runtime.get(), output.data(), result.data, getByteSize(result))))
        return error;
      result.data = output.data();
    }
    return llvm::Error::success();
  }

  void drain() override { runtime.synchronize(); }

private:
  /// A program without kernels holds the memory.
  struct Input {
    qrt_cuda_program *owner = nullptr;
    void *data = nullptr;
    int64_t capacity = 0;
  };

  std::string title;
  std::map<size_t, Input> inputs;
  std::vector<std::vector<char>> outputs;
};
} // namespace

llvm::Expected<std::unique_ptr<Device>>
openGpu(StringRef runtime, const ExecutableOptions &options) {
  auto device = std::make_unique<GpuDevice>();
  if (llvm::Error error = device->open(runtime, options.device))
    return error;
  return device;
}

} // namespace mlir::qgraph
