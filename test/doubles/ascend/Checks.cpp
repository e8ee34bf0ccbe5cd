//===- Checks.cpp - What is particular to Ascend, against the CPU runtime -===//

#include "Caller.h"
#include "Control.h"
#include "Double.h"
#include "qrt/ascend.h"

#include <cstring>
#include <deque>
#include <sys/wait.h>
#include <unistd.h>

using namespace qrt::test;

namespace {
/// A context of the Ascend runtime, or of the CPU's.
class Runtime : public Caller {
public:
  explicit Runtime(qrt_device_options options = {})
      : Caller(QRT_LAYER_CALLS_OF(qrt_ascend)), moe(qrt_ascend_moe) {
    options.size = sizeof(options);
    own(qrt_ascend_context_create(&options, &context));
  }
  explicit Runtime(const qrt_context_options &options)
      : Caller(QRT_LAYER_CALLS_OF(qrt_cpu)), moe(qrt_cpu_moe) {
    own(qrt_cpu_context_create(&options, &context));
  }

  const qrt_tensor *put(const Tensor &tensor) {
    if (moe == qrt_cpu_moe || !tensor.abi())
      return copies.emplace_back(tensor).abi();
    qrt_tensor &view = views.emplace_back(*tensor.abi());
    ok(arena(context, 4 << 20, &view.data));
    view.data = static_cast<char *>(view.data) + used;
    used += (tensor.size() * bytesOf(tensor.dtype) / 64 + 1) * 64;
    ok(qrt_ascend_upload(context, tensor.abi(), &view));
    return &view;
  }
  Tensor get(const qrt_tensor *tensor) const {
    if (moe == qrt_cpu_moe)
      return copies.back();
    Tensor host(tensor->dtype, {tensor->shape, tensor->shape + tensor->rank});
    ok(qrt_ascend_download(context, tensor, host.abi()));
    return host;
  }

  using Caller::prepare;
  const qrt_layer *prepare(const WeightedLayer &layer) {
    qrt_linear_desc desc = {sizeof(desc), layer.encoding,
                            layer.rowScales.dtype != QRT_NONE, layer.epilogue,
                            layer.rounding};
    qrt_layer *prepared = nullptr;
    ok(prepareLinear(context, &desc, layer.weight.abi(), layer.scales.abi(),
                     layer.bias.abi(), &prepared));
    return keep(prepared);
  }
  Tensor run(const WeightedLayer &layer) {
    const qrt_layer *prepared = prepare(layer);
    auto *input = put(layer.input), *residual = put(layer.residual);
    auto *output = put(Tensor(layer.epilogue.output.dtype,
                              {input->shape[0], layer.weight.shape[0]}));
    ok(linear(context, prepared, input, nullptr, residual, output));
    return get(output);
  }
  Tensor run(const PackedMatrix &matrix, const Tensor &x) {
    const qrt_layer *prepared = prepare(matrix);
    auto *input = put(x);
    auto *output = put(Tensor(QRT_F32, {x.shape[0], matrix.rows}));
    ok(packedLinear(context, prepared, &kFloatDesc, input, nullptr, nullptr,
                    nullptr, output));
    return get(output);
  }
  /// `Expert` is a WeightedLayer or a PackedMatrix.
  template <typename Expert>
  Tensor run(const std::vector<Expert> &experts, const WeightedLayer &operands,
             const Tensor &choices) {
    std::vector<const qrt_layer *> layers;
    for (const Expert &expert : experts)
      layers.push_back(prepare(expert));
    auto *input = put(operands.input), *rowScales = put(operands.rowScales);
    auto *chosen = put(choices);
    auto *output =
        put(Tensor(QRT_F32, {choices.size(), operands.weight.shape[0]}));
    ok(moe(context, layers.data(), int64_t(layers.size()), &kFloatDesc, input,
           rowScales, chosen, output));
    return get(output);
  }
  qrt_status prepareWindow(const qrt_window &window, int32_t groups) {
    qrt_conv2d_desc desc = {sizeof(desc), kSigned,     window,
                            groups,       kPlainFloat, 0};
    qrt_layer *layer = nullptr;
    qrt_status status =
        prepareConv2d(context, &desc, Tensor(QRT_I8, {2, 1, 1, 1}).abi(),
                      Tensor(QRT_F32, {2}).abi(), nullptr, &layer);
    keep(layer);
    return status;
  }

private:
  static constexpr qrt_linear_desc kFloatDesc = {sizeof(qrt_linear_desc),
                                                 kFloat, 0, kPlainFloat, 0};
  decltype(&qrt_cpu_moe) moe;
  std::deque<Tensor> copies;
  std::deque<qrt_tensor> views;
  int64_t used = 0;
};
} // namespace

/// Requires that Ascend gives the CPU's result by `runs` runs of `op`.
template <typename... Arguments>
static void compare(const char *op, int64_t runs, double tolerance,
                    const Arguments &...arguments) {
  runs += cann::countRuns(op);
  requireClose(Runtime().run(arguments...),
               Runtime(qrt_context_options{sizeof(qrt_context_options), 1})
                   .run(arguments...),
               tolerance);
  require(cann::countRuns(op) == runs, std::string("other runs of ") + op);
}

template <typename Body>
static void requireFailure(qrt_status status, const char *text, Body body) {
  try {
    body();
  } catch (const FailedCall &failure) {
    return require(failure.status == status &&
                       std::strstr(failure.what(), text),
                   failure.what());
  }
  require(false, std::string("no call failed with ") + text);
}

/// Whether `body` ends well in a process of its own.
template <typename Body>
static bool survives(Body body) {
  std::fflush(stdout);
  pid_t child = fork();
  if (child == 0) {
    [&]() noexcept { body(); }();
    std::exit(0);
  }
  int status = 0;
  waitpid(child, &status, 0);
  return status == 0;
}

static WeightedLayer drawLinear(Random &random, int64_t rows, int64_t columns,
                                int64_t depth) {
  WeightedLayer layer;
  layer.encoding = {QRT_I8, 0.02f, random.between(-128, 127), -128, 127};
  layer.input = random.tensor(QRT_I8, {rows, depth});
  layer.weight = random.tensor(QRT_I8, {columns, depth});
  layer.scales = random.scales({columns}, 0.001f);
  layer.bias = random.tensor(random.oneIn(2) ? QRT_I32 : QRT_F32, {columns});
  return layer;
}

/// Four roundings to f16 of the largest sum(abs(x * w)).
static double packedTolerance(const PackedMatrix &matrix, const Tensor &input) {
  Tensor weights = matrix.dense();
  double largest = 0;
  for (int64_t row = 0; row < input.shape[0]; ++row)
    for (int64_t column = 0; column < matrix.rows; ++column) {
      double sum = 0;
      for (int64_t k = 0; k < matrix.depth; ++k)
        sum += std::abs(input[row * matrix.depth + k] *
                        weights[column * matrix.depth + k]);
      largest = std::max(largest, sum);
    }
  return 4 * 0x1p-11 * largest;
}

static void compareExperts(Random &random, const char *op, int64_t runs) {
  constexpr int kExperts = 40, kRows = 90;
  std::vector<WeightedLayer> experts;
  for (int index = 0; index < kExperts; ++index) {
    WeightedLayer &layer =
        experts.emplace_back(drawLinear(random, kRows, 5, 7));
    layer.rowScales = random.scales({kRows}, 0.02f);
    layer.epilogue.clamp_min = random.real(-1, 0);
  }
  // Expert 39 gets no row.
  Tensor choices(QRT_I64, {kRows});
  for (int row = 0; row < kRows; ++row)
    choices.set(row, row * 7 % kExperts - 1);
  compare(op, runs, 0, experts, experts[0], choices);

  choices.set(3, kExperts);
  requireFailure(QRT_MODEL_ERROR, "but got 40 in row 3",
                 [&] { Runtime().run(experts, experts[0], choices); });
}

/// CANN loads once, so this must be the first check.
static void checkInstallations(Random &random) {
  require(survives([] {
            setenv("ASCEND_HOME_PATH", CANN_HOME "/nowhere", 1);
            for (const char *text :
                 {"nowhere/lib64/libascendcl.so", "set ASCEND_HOME_PATH"})
              requireFailure(QRT_DEVICE_ERROR, text, [] { Runtime runtime; });
            setenv("ASCEND_HOME_PATH", CANN_HOME, 1);
            requireFailure(QRT_INVALID_ARGUMENT,
                           "a device in [0, 2), but got 2",
                           [] { Runtime runtime({0, 2, nullptr, nullptr}); });
            setenv("QRT_DOUBLE_DEVICES", "0", 1);
            requireFailure(QRT_DEVICE_ERROR, "cannot find an Ascend device",
                           [] { Runtime runtime; });
          }),
          "no SDK, or no device");
  require(survives([&] {
            setenv("ASCEND_HOME_PATH", CANN_HOME "/old", 1);
            compare("aclnnQuantMatmulV4", 1, 0, drawLinear(random, 3, 4, 5));
            compareExperts(random, "aclnnQuantMatmulV4", 39);
            Runtime runtime;
            runtime.fails(runtime.prepareWindow(kOnePixel, 1), QRT_UNSUPPORTED,
                          "CANN lacks aclnnQuantConvolution");
          }),
          "an old version");
}

static void checkLargeLinear(Random &random) {
  const char *op = "aclnnQuantMatmulV5";
  compare(op, 3, 0, drawLinear(random, 2, 151936, 2));
  compare(op, 2, 0, drawLinear(random, 2, 3, 70000));

  // Sums past int32, of weights that take three i8 terms.
  WeightedLayer layer = drawLinear(random, 2, 2, 40000);
  layer.encoding.zero_point = 127;
  layer.input = Tensor(QRT_I8, layer.input.shape, -128);
  layer.weight = Tensor(QRT_I16, layer.weight.shape, 255);
  layer.weight.set(0, -255);
  compare(op, 2, 0, layer);
}

static void checkLargePacked(Random &random) {
  auto check = [&](int64_t columns, std::vector<Group> table, int64_t runs) {
    PackedMatrix matrix(random, columns, table);
    Tensor input = random.tensor(QRT_F32, {2, matrix.depth});
    // A few terms, with each row's last, keep the tolerance below each of them.
    for (int64_t index = 0; index < input.size() && matrix.depth > 99; ++index)
      if (index % 4999 != 0 && (index + 1) % matrix.depth != 0)
        input.set(index, 0);
    compare("aclnnWeightQuantBatchMatmulV2", runs,
            packedTolerance(matrix, input), matrix, input);
  };
  check(65283, {{4, 2}}, 2);
  check(2, {{8, 70001}}, 2);
  check(2, {{3, 66000}, {4, 100}}, 2);
  // The last tile has one group.
  check(2, std::vector<Group>(511, {4, 128}), 2);
}

/// With scales that f16 holds, one-hot rows give the very weights.
static void checkWidening(Random &random) {
  std::vector<Group> table;
  for (int count = random.between(1, 4); count > 0; --count)
    table.push_back(
        {random.between(1, 8), random.oneIn(2) ? 64 : random.extent(40)});
  PackedMatrix matrix(random, 3, table);
  matrix.scaleType = QRT_F32;
  matrix.scales = Tensor(QRT_F32, matrix.scales.shape);
  for (int64_t index = 0; index < matrix.scales.size(); ++index)
    matrix.scales.set(index, random.between(1, 7) * 0x1p-30);
  Tensor identity(QRT_F32, {matrix.depth, matrix.depth}, 0);
  for (int64_t index = 0; index < matrix.depth; ++index)
    identity.set(index * (matrix.depth + 1), 1);
  compare("aclnnWeightQuantBatchMatmulV2", matrix.depth > 0, 0x1p-60, matrix,
          identity);
}

/// Few rows are rounded to integer terms of their largest value, which loses
/// more of the small ones beside it than f16 would.
static void checkOutliers(Random &random) {
  for (auto [bits, step] : {std::pair{4, 1 / (7.49 * 14.98 * 14.98)},
                            std::pair{8, 1. / (127 * 254)}}) {
    PackedMatrix matrix(random, 64,
                        bits == 4 ? std::vector<Group>(2, {4, 64})
                                  : std::vector<Group>{{8, 128}});
    matrix.zeroPoints = matrix.permutation = {};
    Tensor weights = matrix.dense(), input(QRT_F32, {1, 128}, step * 0.49);
    input.set(0, 1);
    Tensor y = Runtime().run(matrix, input);
    bool exceedsRoundings = false;
    for (int64_t column = 0; column < 64; ++column) {
      double exact = 0, terms = 0, magnitudes = 0;
      for (int64_t k = 0; k < 128; ++k) {
        double weight = weights[column * 128 + k];
        exact += input[k] * weight;
        terms += std::abs(input[k] * weight);
        magnitudes += std::abs(weight);
      }
      double error = std::abs(y[column] - exact);
      exceedsRoundings |= error > 0x1p-9 * terms;
      require(error <= 0x1p-9 * terms + step / 2 * magnitudes,
              "an error exceeds the documented bound");
    }
    require(exceedsRoundings || bits == 8, "the input was not split");
  }
}

static void checkDeterminism(Random &random) {
  PackedMatrix matrix(random, 64, std::vector<Group>(2, {4, 64}));
  WeightedLayer operands = drawLinear(random, 0, 64, 0);
  operands.input = random.tensor(QRT_F32, {2, matrix.depth});
  auto repeats = [&](auto run) {
    Runtime first, second;
    aclrtSetSysParamOpt(0, 0);
    aclrtCtxSetSysParamOpt(0, 0);
    requireClose(run(first), run(second));
  };
  repeats(
      [&](Runtime &runtime) { return runtime.run(matrix, operands.input); });
  repeats([&](Runtime &runtime) {
    return runtime.run(std::vector{matrix}, operands, Tensor(QRT_I64, {2}, 0));
  });

  int64_t level = 2;
  aclrtSetSysParamOpt(0, level);
  Runtime().run(matrix, operands.input);
  aclrtGetSysParamOpt(0, &level);
  require(level == 2, "the host's stricter level was lowered");
}

static void checkFourBitMemory(Random &random) {
  Runtime runtime;
  int64_t before = cann::allocatedBytes();
  runtime.prepare(PackedMatrix(random, 64, std::vector<Group>(4, {4, 128})));
  require(cann::allocatedBytes() - before < 64 * 512 * 5 / 8,
          "4-bit weights take more than 5 bits");
}

static void checkMoe(Random &random) {
  compareExperts(random, "aclnnGroupedMatmulV4", 2);

  std::vector<PackedMatrix> packed(2, {random, 5, {{4, 32}, {3, 9}}});
  packed[1] = {random, 5, {{8, 41}}};
  WeightedLayer operands = drawLinear(random, 0, 5, 0);
  operands.input = random.tensor(QRT_F32, {4, 41});
  compare("aclnnWeightQuantBatchMatmulV2", 2,
          std::max(packedTolerance(packed[0], operands.input),
                   packedTolerance(packed[1], operands.input)),
          packed, operands, Tensor(QRT_I64, {4}, {1, 0, -1, 1}));
}

static void checkTiesAndNan(Random &random) {
  std::vector<double> values = {0.5,  1.5,      2.5,       -0.5,       -2.5,
                                -1e9, INFINITY, -INFINITY, 0.49999997, NAN};
  WeightedLayer layer = drawLinear(random, 10, 1, 0);
  layer.bias = {};
  layer.residual = Tensor(QRT_F32, {10, 1}, values);
  layer.epilogue = {kFloat, -INFINITY, INFINITY, {QRT_I8, 1, 3, -100, 100}};
  for (layer.rounding = 0; layer.rounding < 4; ++layer.rounding)
    compare("aclnnNanToNum", 1, 0, layer);
}

static void checkRefusals(Random &random) {
  Runtime runtime;
  qrt_window window = kOnePixel;
  runtime.fails(runtime.prepareWindow(window, 2), QRT_UNSUPPORTED, "one group");
  window.stride[1] = 64;
  runtime.fails(runtime.prepareWindow(window, 1), QRT_UNSUPPORTED, "up to 63");
  WeightedLayer layer = drawLinear(random, 1, 1, 1);
  layer.encoding = kUnsigned;
  requireFailure(QRT_UNSUPPORTED, "needs an i8 input here, but got ui8",
                 [&] { runtime.prepare(layer); });
}

static void checkStreamAndWorkspace(Random &random) {
  WeightedLayer layer = drawLinear(random, 9, 8, 7);
  Tensor expected = Runtime().run(layer);
  Runtime gauge({0, 0, nullptr, nullptr, nullptr, 0, QRT_DEVICE_MEASURE_ONLY});
  int64_t objects = qrt_double_live_objects();
  // CANN cannot make its executors repeatable, since they have run before.
  Runtime({0, 0, nullptr, nullptr, nullptr, 0, QRT_DEVICE_MEASURE_ONLY})
      .run(layer);
  require(qrt_double_live_objects() == objects, "measuring leaks");
  gauge.run(layer);
  int64_t bytes = qrt_ascend_context_workspace_bytes(gauge.context);

  void *stream = nullptr, *workspace = nullptr;
  aclrtSetDevice(1);
  aclrtCreateStream(&stream);
  aclrtMalloc(&workspace, bytes, 0);
  aclrtSetDevice(0);
  requireClose(Runtime({0, 1, nullptr, stream, workspace, bytes}).run(layer),
               expected);
  requireFailure(QRT_OUT_OF_MEMORY, "expected a workspace", [&] {
    Runtime({0, 1, nullptr, stream, workspace, bytes - 1}).run(layer);
  });
  int32_t device = -1;
  aclrtGetDevice(&device);
  require(device == 0, "the caller's device changed");
  aclrtSetDevice(1);
  aclrtFree(workspace);
  aclrtDestroyStream(stream);
}

static void checkDestroyingBusyLayer(Random &random) {
  WeightedLayer layer = drawLinear(random, 2, 3, 4);
  Runtime runtime;
  auto *input = runtime.put(layer.input);
  auto *output = runtime.put(Tensor(QRT_F32, {2, 3}));
  {
    Runtime owner;
    runtime.ok(runtime.linear(runtime.context, owner.prepare(layer), input,
                              nullptr, nullptr, output));
  }
  requireClose(runtime.get(output), Runtime().run(layer));
}

static void checkStrictness(Random &random) {
  Runtime runtime;
  WeightedLayer layer = drawLinear(random, 1, 1, 1);
  const qrt_layer *prepared = runtime.prepare(layer);
  Tensor host(QRT_F32, {1, 1});
  auto *input = runtime.put(layer.input), *output = runtime.put(host);
  auto queue = [&](const qrt_tensor *x) {
    runtime.ok(
        runtime.linear(runtime.context, prepared, x, nullptr, nullptr, output));
  };
  queue(input);
  aclrtMemcpy(host.abi()->data, 4, output->data, 4, 2);
  require(host[0] == 77, "work ran before the wait");

  auto dies = [](auto misuse) {
    return !survives([&] {
      close(STDERR_FILENO);
      misuse();
      std::_Exit(0);
    });
  };
  require(dies([&] { std::putchar(*static_cast<char *>(input->data)); }),
          "the host read the device's memory");
  require(dies([&] { aclrtFree(input->data); }), "queued work lost its memory");
  require(dies([] { std::exit(0); }), "a leak went unnoticed");

  queue(layer.input.abi());
  runtime.fails(qrt_ascend_synchronize(runtime.context), QRT_DEVICE_ERROR,
                "outside the device's memory (error 507015)");
}

int main(int argc, char **argv) {
  setenv("ASCEND_HOME_PATH", CANN_HOME, 1);
  return !runChecks({{"installations", 1, checkInstallations},
                     {"large-linear", 1, checkLargeLinear},
                     {"large-packed", 2, checkLargePacked},
                     {"widening", 16, checkWidening},
                     {"outliers", 1, checkOutliers},
                     {"determinism", 1, checkDeterminism},
                     {"four-bit-memory", 1, checkFourBitMemory},
                     {"moe", 1, checkMoe},
                     {"ties-and-nan", 1, checkTiesAndNan},
                     {"refusals", 1, checkRefusals},
                     {"stream-and-workspace", 1, checkStreamAndWorkspace},
                     {"busy-layer", 1, checkDestroyingBusyLayer},
                     {"strictness", 1, checkStrictness}},
                    {argv + 1, argv + argc});
}
