//===- ContextChecks.cpp - Streams, graphs, workspaces and failures -------===//

#include "Harness.h"

#include <cuda_runtime_api.h>

namespace qrt::test {
namespace {

/// A chain of calls through our kernels and cuBLASLt's.
class Model {
public:
  Model(Runtime &r, int64_t rows) : r(r) {
    Random random(1);
    packed = r.prepare(
        PackedMatrix(random, kWidth, std::vector<Group>(8, {4, 128})));
    square = r.prepare(PackedMatrix(random, kWidth, {{5, kWidth}}));
    Tensor weight = random.tensor(QRT_I8, {kWidth, kWidth});
    Tensor weightScales = random.scales({kWidth}, 0.01f);
    qrt_linear_desc desc = {sizeof(desc), kSigned, 1, kPlainFloat, 0};
    qrt_layer *layer = nullptr;
    r.ok(r.prepareLinear(r.context, &desc, weight.abi(), weightScales.abi(),
                         nullptr, &layer));
    dense = r.keep(layer);
    input = r.put(random.tensor(QRT_F32, {rows, 1024}));
    hidden = r.result(QRT_F32, {rows, kWidth});
    codes = r.result(QRT_I8, {rows, kWidth});
    scales = r.result(QRT_F32, {rows});
    unrouted = r.result(QRT_F32, {rows, kWidth});
    choices = r.put(Tensor(QRT_I64, {rows}, std::vector<double>{1, -1, 0}));
    output = r.result(QRT_F32, {rows, kWidth});
  }

  qrt_status run() const {
    qrt_linear_desc desc = {sizeof(desc), kFloat, 0, kPlainFloat, 0};
    if (qrt_status status = r.packedLinear(r.context, packed, &desc, input,
                                           nullptr, nullptr, nullptr, hidden))
      return status;
    if (qrt_status status = r.quantizeRows(r.context, hidden, codes, scales))
      return status;
    if (qrt_status status =
            r.linear(r.context, dense, codes, scales, nullptr, unrouted))
      return status;
    const qrt_layer *experts[] = {square, square};
    return r.moe(r.context, experts, 2, &desc, unrouted, nullptr, choices,
                 output);
  }

  static constexpr int64_t kWidth = 200;
  Runtime &r;
  const qrt_layer *packed, *dense, *square;
  const qrt_tensor *input, *hidden, *codes, *scales, *unrouted, *choices,
      *output;
};

struct Stream {
  Stream() {
    requireCuda(cudaStreamCreateWithFlags(&handle, cudaStreamNonBlocking));
  }
  ~Stream() { cudaStreamDestroy(handle); }

  qrt_device_options options() const {
    qrt_device_options result = kDefaultOptions;
    result.stream = handle;
    return result;
  }

  /// Captures `body`, and gives a function that replays it.
  std::function<void()> capture(const std::function<void()> &body) const {
    requireCuda(cudaStreamBeginCapture(handle, cudaStreamCaptureModeGlobal));
    body();
    cudaGraph_t graph = nullptr;
    requireCuda(cudaStreamEndCapture(handle, &graph));
    cudaGraphExec_t instance = nullptr;
    requireCuda(cudaGraphInstantiate(&instance, graph, 0));
    requireCuda(cudaGraphDestroy(graph));
    std::shared_ptr<CUgraphExec_st> owner(instance, cudaGraphExecDestroy);
    return [owner, stream = handle] {
      requireCuda(cudaGraphLaunch(owner.get(), stream));
    };
  }

  cudaStream_t handle = nullptr;
};

} // namespace

static Tensor runAlone(int64_t rows) {
  Runtime r(kDefaultOptions);
  Model model(r, rows);
  r.ok(model.run());
  return r.get(model.output);
}

static void requireUntouched(Runtime &r, const qrt_tensor *tensor) {
  Tensor values = r.get(tensor);
  requireClose(values, Tensor(values.dtype, values.shape));
}

/// A graph gives the bits of direct calls, even after the workspace has grown.
static void checkGraph(Random &random) {
  int64_t rows = random.between(1, 40);
  Stream stream;
  Runtime r(stream.options());
  Model warmUp(r, rows), model(r, rows), larger(r, 2000);
  r.ok(warmUp.run());
  auto replay = stream.capture([&] {
    r.ok(model.run());
    r.fails(larger.run(), QRT_UNSUPPORTED, "cannot grow during a capture");
    r.fails(qrt_cuda_synchronize(r.context), QRT_UNSUPPORTED, "cannot capture");
  });
  requireUntouched(r, model.output);
  r.ok(larger.run());
  replay();
  requireClose(r.get(model.output), runAlone(rows));
}

/// The measured size is enough, with no warm-up, and one byte less is not.
static void checkWorkspace(Random &random) {
  int64_t rows = random.between(1, 400);
  Stream stream;
  qrt_device_options options = stream.options();
  options.flags = QRT_DEVICE_MEASURE_ONLY;
  Runtime measuring(options);
  Model measured(measuring, rows);
  measuring.ok(measured.run());
  for (const qrt_tensor *tensor : measuring.results)
    requireUntouched(measuring, tensor);

  options.flags = 0;
  options.workspace_bytes = qrt_cuda_context_workspace_bytes(measuring.context);
  options.workspace =
      measuring.put(Tensor(QRT_U8, {options.workspace_bytes}, 255))->data;
  Runtime r(options);
  Model model(r, rows);
  auto replay = stream.capture([&] { r.ok(model.run()); });
  replay();
  requireClose(r.get(model.output), runAlone(rows));

  --options.workspace_bytes;
  Runtime starved(options);
  starved.fails(Model(starved, rows).run(), QRT_OUT_OF_MEMORY,
                "expected a workspace of");
}

/// The workspace follows from shapes, although only an aligned input is read in
/// place.
static void checkAlignment(Random &random) {
  Tensor weight = random.tensor(QRT_I8, {16, 32});
  Tensor scales = random.scales({16}, 1e-3f);
  qrt_linear_desc desc = {sizeof(desc), kSigned, 0, kPlainFloat, 0};
  auto measure = [&](int skew) {
    Runtime r(kDefaultOptions, skew);
    qrt_layer *layer = nullptr;
    r.ok(r.prepareLinear(r.context, &desc, weight.abi(), scales.abi(), nullptr,
                         &layer));
    r.ok(r.linear(r.context, r.keep(layer),
                  r.put(random.tensor(QRT_I8, {40, 32})), nullptr, nullptr,
                  r.result(QRT_F32, {40, 16})));
    r.ok(qrt_cuda_synchronize(r.context));
    return qrt_cuda_context_workspace_bytes(r.context);
  };
  require(measure(0) == measure(1), "the workspace depends on an address");
}

static void checkOptions(Random &) {
  auto expect = [](const char *text, auto change) {
    qrt_device_options options = kDefaultOptions;
    change(options);
    qrt_context *context = nullptr;
    qrt_status status = qrt_cuda_context_create(&options, &context);
    std::string message = qrt_cuda_context_error(context);
    qrt_cuda_context_destroy(context);
    require(status == QRT_INVALID_ARGUMENT &&
                message.find(text) != std::string::npos,
            message);
  };
  alignas(256) static char memory[2];
  expect("expected a device in", [](auto &options) { options.device = 9999; });
  expect("descriptor size", [](auto &options) { options.size = 4; });
  expect("flags", [](auto &options) { options.flags = 2; });
  expect("size of a given", [](auto &options) { options.workspace_bytes = 1; });
  expect("aligned", [](auto &options) { options.workspace = memory + 1; });
}

/// Each failure leaves the context usable.
static void checkFailures(Random &) {
  Runtime r(kDefaultOptions);
  Model model(r, 3);
  r.fails(r.linear(r.context, model.packed, model.codes, model.scales, nullptr,
                   model.output),
          QRT_INVALID_ARGUMENT, "qrt_cuda_linear_prepare");

  // These fail before any kernel could read the tensors, which are not there.
  void *data = model.input->data;
  qrt_tensor huge = {data, QRT_F32, 3, {1 << 20, 1024, 1024}};
  qrt_matmul_desc desc = {sizeof(desc), kFloat, kFloat, kPlainFloat, 0};
  r.fails(r.matmul(r.context, &desc, &huge, &huge, nullptr, &huge),
          QRT_OUT_OF_MEMORY, "bytes: out of memory");
  requireCuda(cudaGetLastError());
  qrt_tensor lhs = {data, QRT_I8, 3, {1, 1, 1 << 17}},
             rhs = {data, QRT_I8, 3, {1, 1 << 17, 1}},
             one = {data, QRT_F32, 3, {1, 1, 1}};
  desc.lhs = desc.rhs = kSigned;
  r.fails(r.matmul(r.context, &desc, &lhs, &rhs, nullptr, &one),
          QRT_UNSUPPORTED, "at most 131071 products");

  Tensor indices(QRT_I64, {2}, std::vector<double>{-1, Model::kWidth});
  const qrt_tensor *rows = r.result(QRT_F32, {2, 1024});
  r.ok(r.packedRows(r.context, model.packed, r.put(indices), rows));
  r.fails(qrt_cuda_synchronize(r.context), QRT_MODEL_ERROR,
          "packed_rows: an index was out of range");
  requireClose(r.get(rows), Tensor(QRT_F32, {2, 1024}, 0.0));

  r.ok(model.run());
  requireClose(r.get(model.output), runAlone(3));
}

std::vector<Check> contextChecks() {
  return {{"graph", 3, checkGraph},
          {"workspace", 6, checkWorkspace},
          {"workspace-alignment", 1, checkAlignment},
          {"options", 1, checkOptions},
          {"failures", 1, checkFailures}};
}

} // namespace qrt::test
