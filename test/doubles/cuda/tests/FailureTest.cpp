//===- FailureTest.cpp - The CUDA runtime on a machine that fails it ------===//
//
// The fixture counts what leaks on the device, and LeakSanitizer on the host.
//
//===----------------------------------------------------------------------===//

#include "Fixture.h"
#include "Harness.h"

#include <cublasLt.h>

#include <utility>

using namespace qrt::emulator;
using namespace qrt::test;

using Failure = Fixture;

/// Products take other paths on 9.0 than on other devices.
class Sweep : public Fixture, public testing::WithParamInterface<int> {
  void SetUp() override { install({{GetParam()}}); }
};
INSTANTIATE_TEST_SUITE_P(Failure, Sweep, testing::Values(89, 90),
                         testing::PrintToStringParamName());

/// The host allocations to allow before one fails, or -1.
static int allowedAllocations = -1;

static bool failsAllocation() {
  return allowedAllocations >= 0 && allowedAllocations-- == 0;
}

extern "C" {
void *__real_malloc(size_t bytes);
int __real_posix_memalign(void **memory, size_t alignment, size_t bytes);

void *__wrap_malloc(size_t bytes) {
  return failsAllocation() ? nullptr : __real_malloc(bytes);
}
int __wrap_posix_memalign(void **memory, size_t alignment, size_t bytes) {
  return failsAllocation() ? ENOMEM
                           : __real_posix_memalign(memory, alignment, bytes);
}
}

namespace {
/// The life of a context that makes every kind of call.
class Scenario {
public:
  using Step = std::function<qrt_status()>;
  /// Gets a failed call's status and message, and tells whether to repeat it.
  using Handler = std::function<bool(qrt_status, const std::string &)>;

  explicit Scenario(int device = 0) : tensors(optionsFor(device)) {
    options = optionsFor(device);
    matrix.zeroPoints = Tensor(QRT_U8, matrix.scales.shape, 3.0);
    addSteps();
  }

  /// Returns whether it got to the end.
  bool run(const Handler &handle) {
    bool isAlive = true;
    for (const Step &step : steps) {
      qrt_status status = step();
      if (status == QRT_OK)
        continue;
      isAlive = handle(status, qrt_cuda_context_error(context));
      if (!isAlive)
        break;
      EXPECT_EQ(step(), QRT_OK) << qrt_cuda_context_error(context);
    }
    qrt_cuda_context_destroy(std::exchange(context, nullptr));
    for (qrt_layer *&layer : layers)
      qrt_cuda_layer_destroy(std::exchange(layer, nullptr));
    return isAlive;
  }

  /// Gives the outputs, and spoils them for the next run.
  std::vector<double> takeResults() const {
    std::vector<double> values;
    for (const qrt_tensor *result : tensors.results) {
      Tensor tensor = tensors.get(result);
      for (int64_t index = 0; index < tensor.size(); ++index)
        values.push_back(tensor[index]);
      cudaMemsetAsync(result->data, 1, tensor.size());
    }
    return values;
  }

private:
  static qrt_device_options optionsFor(int device) {
    qrt_device_options result = kDefaultOptions;
    result.device = device;
    return result;
  }

  void addSteps();

  /// The ring of the fused kernel needs more than the default shared memory.
  static constexpr int64_t kDepth = 104, kWidth = 6, kManyRows = 129;
  Random random = Random(3);
  PackedMatrix matrix = {random, kWidth, {{8, 96}, {3, 8}}};
  Tensor weight = random.tensor(QRT_I8, {kWidth, kDepth}),
         filter = random.tensor(QRT_I8, {kDepth, 1, 1, 1}),
         scales = random.scales({kWidth}, 0.01f),
         filterScales = random.scales({kDepth}, 0.01f);
  Runtime tensors;
  qrt_device_options options;
  qrt_context *context = nullptr;
  qrt_layer *layers[3] = {};
  std::vector<Step> steps;
};
} // namespace

void Scenario::addSteps() {
  static const qrt_packed_desc packed = {sizeof(packed)};
  static const qrt_linear_desc real = {sizeof(real), kFloat, 0, kPlainFloat, 0},
                               dynamic = {sizeof(dynamic), kSigned, 1,
                                          kPlainFloat, 0};
  static const qrt_linear_desc half = {
      sizeof(half), {QRT_F16, 0, 0, 0, 0}, 0, kPlainFloat, 0};
  static const qrt_conv2d_desc depthwise = {
      sizeof(depthwise), kSigned, kOnePixel, kDepth, kPlainFloat, 0};
  static const qrt_matmul_desc matmul = {sizeof(matmul), kUnsigned, kUnsigned,
                                         kPlainFloat,    0,         0};
  static const qrt_pool2d_desc pool = {sizeof(pool), kSigned, kOnePixel, 1,
                                       kFloat,       0};
  static const qrt_convert_desc convert = {sizeof(convert), kSigned, 0};
  auto input = [&](qrt_dtype dtype, const Shape &shape) {
    return tensors.put(random.tensor(dtype, shape));
  };
  auto output = [&](const Shape &shape) {
    return tensors.result(QRT_F32, shape);
  };
  // Adds a call whose first argument is the context.
  auto add = [&](auto call, auto... arguments) {
    steps.push_back([=] { return call(context, arguments...); });
  };

  steps.push_back([&] {
    qrt_cuda_context_destroy(context);
    return qrt_cuda_context_create(&options, &context);
  });
  qrt_tensor typedScales = *matrix.scales.abi();
  typedScales.dtype = matrix.scaleType;
  steps.push_back([this, typedScales] {
    return qrt_cuda_packed_prepare(
        context, &packed, matrix.codes.abi(), matrix.groups.abi(), &typedScales,
        matrix.zeroPoints.abi(), matrix.permutation.abi(), &layers[0]);
  });
  add(qrt_cuda_linear_prepare, &dynamic, weight.abi(), scales.abi(),
      scales.abi(), &layers[1]);
  add(qrt_cuda_conv2d_prepare, &depthwise, filter.abi(), filterScales.abi(),
      nullptr, &layers[2]);
  // The same for a call that goes on with a layer.
  auto addOn = [&](auto call, int layer, auto... arguments) {
    steps.push_back([=] { return call(context, layers[layer], arguments...); });
  };

  const qrt_tensor *rows = input(QRT_F32, {2, kDepth}),
                   *codes = tensors.result(QRT_I8, {2, kDepth}),
                   *rowScales = output({2}),
                   *image = input(QRT_I8, {1, 1, 2, kDepth}),
                   *square = input(QRT_U8, {1, 3, 3}),
                   *choices = tensors.put(
                       Tensor(QRT_I64, {2}, std::vector<double>{1, 0}));
  add(qrt_cuda_quantize_rows, rows, codes, rowScales);
  add(qrt_cuda_moe, layers, 2, &dynamic, codes, rowScales, choices,
      output({2, kWidth}));
  addOn(qrt_cuda_packed_linear, 0, &real, rows, nullptr, nullptr, nullptr,
        output({2, kWidth}));
  addOn(qrt_cuda_packed_linear, 0, &half,
        tensors.put(
            {randomHalves(random, QRT_F16, {kManyRows, kDepth}), QRT_F16}),
        nullptr, nullptr, nullptr, output({kManyRows, kWidth}));
  addOn(qrt_cuda_packed_rows, 0, choices, output({2, kDepth}));
  addOn(qrt_cuda_reconstruct, 0, output({kWidth, kDepth}));
  addOn(qrt_cuda_linear, 1, codes, rowScales, nullptr, output({2, kWidth}));
  addOn(qrt_cuda_conv2d, 2, image, nullptr, output({1, 1, 2, kDepth}));
  add(qrt_cuda_matmul, &matmul, square, square, nullptr, output({1, 3, 3}));
  add(qrt_cuda_max_pool2d, &pool, image,
      tensors.result(QRT_I8, {1, 1, 2, kDepth}));
  add(qrt_cuda_avg_pool2d, &pool, image, output({1, 1, 2, kDepth}));
  add(qrt_cuda_quantize, &convert, rows, tensors.result(QRT_I8, {2, kDepth}));
  add(qrt_cuda_dequantize, &convert, codes, output({2, kDepth}));
  add(qrt_cuda_lookup, codes, input(QRT_I8, {256}),
      tensors.result(QRT_I8, {2, kDepth}));
  add(qrt_cuda_synchronize);
}

static bool refuseFailure(qrt_status, const std::string &message) {
  ADD_FAILURE() << message;
  return false;
}

/// Fails each place in turn: `arm(n)` picks one, and `disarm` tells whether the
/// scenario reached it. Unless the error is sticky, the call then succeeds and
/// the outputs are those of an untroubled scenario.
static void sweep(const std::function<void(int)> &arm,
                  const std::function<bool()> &disarm, qrt_status expected,
                  const std::string &text, bool isSticky = false) {
  Scenario scenario;
  scenario.run(refuseFailure);
  std::vector<double> clean = scenario.takeResults();
  size_t resources = countResources();
  for (int place = 0; !testing::Test::HasFailure(); ++place) {
    SCOPED_TRACE(place);
    int failures = 0;
    arm(place);
    bool hasEnded =
        scenario.run([&](qrt_status status, const std::string &message) {
          ++failures;
          EXPECT_EQ(status, expected) << message;
          EXPECT_NE(message.find(text), std::string::npos) << message;
          // The caller's next check of its own calls must not meet the error.
          EXPECT_EQ(cudaGetLastError() != cudaSuccess, isSticky);
          return !isSticky;
        });
    bool wasReached = disarm();
    EXPECT_EQ(failures, int(wasReached));
    EXPECT_EQ(countResources(), resources);
    EXPECT_TRUE(!hasEnded || scenario.takeResults() == clean);
    if (!wasReached) {
      EXPECT_GT(place, 0);
      return;
    }
  }
}

static void sweepCalls(const char *function, cudaError_t code,
                       qrt_status expected = QRT_DEVICE_ERROR) {
  SCOPED_TRACE(function);
  sweep([&](int place) { injectFailure(function, place, code); },
        withdrawFailure, expected, cudaGetErrorString(code),
        function == kRunningKernel);
}

static void sweepBlasCalls(const char *function, cublasStatus_t code,
                           qrt_status expected) {
  SCOPED_TRACE(function);
  sweep([&](int place) { injectFailure(function, place, code); },
        withdrawFailure, expected, cublasLtGetStatusString(code));
}

TEST_P(Sweep, EachDeviceAllocation) {
  sweepCalls("cudaMalloc", cudaErrorMemoryAllocation, QRT_OUT_OF_MEMORY);
}

TEST_P(Sweep, EachHostAllocation) {
  sweep([](int place) { allowedAllocations = place; },
        [] { return std::exchange(allowedAllocations, -1) < 0; },
        QRT_OUT_OF_MEMORY, "");
}

TEST_P(Sweep, EachLaunch) {
  sweepCalls("cudaLaunchKernelExC", cudaErrorLaunchOutOfResources);
}

TEST_P(Sweep, EachRunningKernel) {
  sweepCalls(kRunningKernel, cudaErrorLaunchFailure);
}

TEST_P(Sweep, EachCopy) {
  sweepCalls("cudaMemcpyAsync", cudaErrorInvalidValue);
}

TEST_P(Sweep, EachQuery) {
  sweepCalls("cudaFuncGetAttributes", cudaErrorNoKernelImageForDevice);
  for (const char *function : {"cudaDeviceGetAttribute", "cudaFuncSetAttribute",
                               "cudaStreamIsCapturing"})
    sweepCalls(function, cudaErrorInvalidValue);
}

TEST_F(Failure, EachDriverCall) {
  for (const char *function :
       {"cudaGetDriverEntryPointByVersion", "cuTensorMapEncodeTiled"})
    sweepCalls(function, cudaErrorInvalidValue);
}

TEST_F(Failure, EachOccupancyQuery) {
  install({{89}});
  sweepCalls("cudaOccupancyMaxActiveBlocksPerMultiprocessor",
             cudaErrorInvalidValue);
}

TEST_F(Failure, EachBlasCall) {
  install({{89}});
  sweepBlasCalls("cublasLtCreate", CUBLAS_STATUS_ALLOC_FAILED,
                 QRT_OUT_OF_MEMORY);
  sweepBlasCalls("cublasLtMatmulAlgoGetHeuristic", CUBLAS_STATUS_NOT_SUPPORTED,
                 QRT_UNSUPPORTED);
  sweepBlasCalls("cublasLtMatmul", CUBLAS_STATUS_EXECUTION_FAILED,
                 QRT_DEVICE_ERROR);
}

/// Later calls fail too: nothing falls back to the CPU.
static void expectNoContext(const qrt::emulator::Setup &setup,
                            qrt_status expected, const std::string &message) {
  install(setup);
  qrt_context *context = nullptr;
  EXPECT_EQ(qrt_cuda_context_create(nullptr, &context), expected);
  Tensor input(QRT_F32, {1}), output(QRT_I8, {1});
  qrt_convert_desc desc = {sizeof(desc), kSigned, 0};
  EXPECT_EQ(qrt_cuda_quantize(context, &desc, input.abi(), output.abi()),
            QRT_DEVICE_ERROR);
  EXPECT_EQ(qrt_cuda_context_error(context), "context: " + message);
  qrt_cuda_context_destroy(context);
}

TEST_F(Failure, NoDriver) {
  expectNoContext({{90}, false}, QRT_DEVICE_ERROR,
                  "cannot find a CUDA device: CUDA driver version is "
                  "insufficient for CUDA runtime version (error 35)");
}

TEST_F(Failure, NoDevice) {
  expectNoContext({{}}, QRT_DEVICE_ERROR,
                  "cannot find a CUDA device: no CUDA-capable device is "
                  "detected (error 100)");
}

TEST_F(Failure, OldDevice) {
  expectNoContext(
      {{75}}, QRT_UNSUPPORTED,
      "expected compute capability 8.0 or later, but device 0 has 7.5");
}

/// It cannot run the kernels for sm_90a.
TEST_F(Failure, LaterDevice) {
  install({{100}});
  EXPECT_TRUE(Scenario().run(refuseFailure));
}

TEST_F(Failure, AnotherDeviceIsCurrent) {
  install({{75, 80}});
  cudaSetDevice(1);
  Scenario scenario(1);
  scenario.run(refuseFailure);
  std::vector<double> expected = scenario.takeResults();
  cudaSetDevice(0);
  scenario.run(refuseFailure);
  int current = -1;
  cudaGetDevice(&current);
  EXPECT_EQ(current, 0);
  cudaSetDevice(1);
  EXPECT_EQ(scenario.takeResults(), expected);
}

TEST_F(Failure, LayerOfAnotherDevice) {
  install({{90, 90}});
  qrt_device_options second = kDefaultOptions;
  second.device = 1;
  Runtime own(kDefaultOptions), other(second);
  Random random(1);
  const qrt_layer *layer = other.prepare({random, 2, {{4, 8}}});
  own.fails(own.reconstruct(own.context, layer, own.result(QRT_F32, {2, 8})),
            QRT_INVALID_ARGUMENT, "on device 0, but got one on 1");
}
