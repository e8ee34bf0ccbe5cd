//===- CudaDevice.cpp - Running the JIT's models on an NVIDIA GPU ---------===//

#include "Execution/Device.h"
#include "Execution/DeviceFiles.h"
#include "qrt/cuda.h"

#include <map>

/// Calls a function of the loaded runtime.
#define CALL(name) reinterpret_cast<decltype(&(name))>(lookup(#name))

namespace mlir::qgraph {

namespace {
class CudaDevice final : public Device {
public:
  ~CudaDevice() override {
    if (!context)
      return;
    for (auto &[index, input] : inputs)
      CALL(qrt_cuda_program_destroy)(input.owner);
    CALL(qrt_cuda_context_destroy)(context);
  }

  llvm::Error open(const ExecutableOptions &options) {
    if (llvm::Error error = loadDeviceRuntime("cuda").moveInto(library))
      return error;

    qrt_device_options own = {};
    own.size = sizeof(own);
    own.device = number = options.device;
    return check(CALL(qrt_cuda_context_create)(&own, &context));
  }

  llvm::Error takeError() const override {
    return llvm::createStringError(
        Twine(CALL(qrt_cuda_context_error)(context)));
  }

  std::string describe() const override {
    return "CUDA device " + std::to_string(number) +
           ", with the copies of inputs and results";
  }

  void *lookup(StringRef name) const override {
    return name.starts_with("qrt_cuda_")
               ? library.getAddressOfSymbol(name.str().c_str())
               : nullptr;
  }

  llvm::Error place(size_t index, qrt_tensor &tensor, bool) override {
    Input &input = inputs[index];
    int64_t bytes = getByteSize(tensor);
    const void *source = std::exchange(tensor.data, input.data);
    if (bytes <= input.capacity)
      return check(CALL(qrt_cuda_copy)(context, input.data, source, bytes));
    CALL(qrt_cuda_program_destroy)(std::exchange(input, {}).owner);
    tensor.data = const_cast<void *>(source);
    if (CALL(qrt_cuda_program_prepare)(context, nullptr, 0, nullptr,
                                       &input.owner) != QRT_OK ||
        CALL(qrt_cuda_program_upload)(context, input.owner, &tensor.data,
                                      bytes) != QRT_OK)
      return takeError();
    input.data = tensor.data;
    input.capacity = bytes;
    return llvm::Error::success();
  }

  llvm::Error collect(MutableArrayRef<qrt_tensor> results) override {
    if (CALL(qrt_cuda_synchronize)(context) != QRT_OK)
      return takeError();
    outputs.resize(results.size());
    for (auto [result, output] : llvm::zip_equal(results, outputs)) {
      output.resize(getByteSize(result));
      if (CALL(qrt_cuda_copy)(context, output.data(), result.data,
                              getByteSize(result)) != QRT_OK)
        return takeError();
      result.data = output.data();
    }
    return llvm::Error::success();
  }

  void drain() override { CALL(qrt_cuda_synchronize)(context); }

private:
  /// A program without kernels holds the memory.
  struct Input {
    qrt_cuda_program *owner = nullptr;
    void *data = nullptr;
    int64_t capacity = 0;
  };

  llvm::Error check(qrt_status status) const {
    return status == QRT_OK ? llvm::Error::success() : takeError();
  }

  mutable llvm::sys::DynamicLibrary library;
  int number = 0;
  std::map<size_t, Input> inputs;
  std::vector<std::vector<char>> outputs;
};
} // namespace

llvm::Expected<std::unique_ptr<Device>>
openCuda(const ExecutableOptions &options) {
  auto device = std::make_unique<CudaDevice>();
  if (llvm::Error error = device->open(options))
    return error;
  return device;
}

} // namespace mlir::qgraph
