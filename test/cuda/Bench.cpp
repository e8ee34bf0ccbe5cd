//===- Bench.cpp - Times the CUDA runtime beside cuBLAS in f16 ------------===//
//
// usage: qrt-cuda-bench [--tilings | --portable] [PART...]
// The parts are few, rows, widths, moe, w8a8 and conv.
//
// Packed products rotate through copies of their weights, so that none is still
// in the L2 cache. All data is random. --tilings also times each tiling that
// the runtime considers, beside its estimate. --portable times the kernels of
// devices other than sm_90.
//
//===----------------------------------------------------------------------===//

#include "CUDA/Hopper/Tiling.h"
#include "Stopwatch.h"

#include <cmath>
#include <cstdio>
#include <numeric>
#include <random>
#include <set>
#include <stdexcept>
#include <string>

using namespace qrt::test;
using qrt::cuda::Tiling;

namespace {

constexpr qrt_encoding kByte = {QRT_I8, 0.05f, 0, -128, 127};
constexpr qrt_encoding kFloat = {QRT_F32, 0, 0, 0, 0};

using Layer = std::shared_ptr<qrt_layer>;

struct Format {
  const char *name;
  /// Each takes an equal share of the groups.
  std::vector<int> widths;
  int groupSize;
  qrt_dtype input = QRT_F16;
  /// Zero points and a permutation.
  bool isReordered = false;
};

/// A line of the table.
struct Case {
  const char *name;
  int64_t rows, n, k;
  /// Of the weights that a call reads.
  int64_t bytes;
  int copies;
  /// Does the same work in so many calls.
  Work peer;
  int peerCalls = 1;
};

class Bench {
public:
  Bench(bool triesTilings, bool isPortable) : triesTilings(triesTilings) {
    qrt_device_options options = {sizeof(options), 0, this, watch.stream,
                                  nullptr,         0, 0};
    ok(qrt_cuda_context_create(&options, &context));
    static_cast<qrt::cuda::Context *>(context)->hasWarpgroups &= !isPortable;
    watch.describeDevice();
  }
  ~Bench() { qrt_cuda_context_destroy(context); }

  void timePacked(const Format &format, int64_t n, int64_t k,
                  const std::vector<int> &rowCounts);
  void timeMoe(const Format &format, int64_t n, int64_t k);
  void timeW8A8(int64_t m, int64_t n, int64_t k);
  void timeConv(int64_t side, int64_t n, int64_t channels, int kernel);

private:
  void ok(qrt_status status) const {
    if (status != QRT_OK)
      throw std::runtime_error(qrt_cuda_context_error(context));
  }
  void report(const Case &line, const std::function<void(int)> &call);
  void reportTilings(int copies, const std::function<void(int)> &call);
  std::vector<Layer> preparePacked(const Format &format, int64_t n, int64_t k,
                                   int64_t &bytes);

  Stopwatch watch;
  qrt_context *context = nullptr;
  bool triesTilings;
  std::vector<Tiling> tilings;
  int tried = 0;
};

} // namespace

void Bench::report(const Case &line, const std::function<void(int)> &call) {
  std::vector<double> times = watch.time({{line.copies, call}, line.peer});
  double ours = times[0], theirs = times[1] * line.peerCalls;
  std::printf("%-22s %6d x %5d x %5d %7.1f us %5.0f GB/s %5.0f TOPS | f16 "
              "%7.1f us | %.2fx\n",
              line.name, int(line.rows), int(line.n), int(line.k), ours,
              1e-3 * double(line.bytes) / ours,
              2e-6 * double(line.rows * line.n * line.k) / ours, theirs,
              theirs / ours);
  if (triesTilings)
    reportTilings(line.copies, call);
  std::fflush(stdout);
}

/// Leaves out tilings whose estimate is far from the best.
void Bench::reportTilings(int copies, const std::function<void(int)> &call) {
  auto &chooser = static_cast<qrt::cuda::Context *>(context)->chooseTiling;
  chooser = [](void *bench, const Tiling *tilings, int count) {
    auto &self = *static_cast<Bench *>(bench);
    self.tilings.assign(tilings, tilings + count);
    return self.tried;
  };
  tilings.clear();
  tried = 0;
  call(0);
  int64_t best = INT64_MAX;
  for (const Tiling &tiling : tilings)
    best = std::min(best, tiling.cycles);
  std::vector<Tiling> timed;
  std::vector<Work> works;
  for (int index = 0; index < int(tilings.size()); ++index) {
    if (3 * tilings[index].cycles > 4 * best + 15000)
      continue;
    timed.push_back(tilings[index]);
    works.push_back({copies, [&, index](int copy) {
                       tried = index;
                       call(copy);
                     }});
  }
  if (!works.empty()) {
    std::vector<double> times = watch.time(works);
    for (size_t index = 0; index < timed.size(); ++index)
      std::printf("    tile %3d x %3d, splits %d, cluster %d: %8d cycles "
                  "estimated, %7.1f us\n",
                  timed[index].rows, timed[index].columns, timed[index].splits,
                  timed[index].cluster, int(timed[index].cycles), times[index]);
  }
  chooser = nullptr;
}

std::vector<Layer> Bench::preparePacked(const Format &format, int64_t n,
                                        int64_t k, int64_t &bytes) {
  int64_t count = k / format.groupSize, rowBytes = 0;
  std::vector<int32_t> table, order(k);
  for (int64_t group = 0; group < count; ++group) {
    int bits = format.widths[group * format.widths.size() / count];
    table.insert(table.end(), {bits, format.groupSize});
    rowBytes += bits * format.groupSize / 8;
  }
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), std::mt19937());
  auto codeBits = randomBytes(n * rowBytes, false);
  auto scaleBits = randomBytes(n * count * 2, true);
  qrt_tensor codes = {codeBits.data(), QRT_U8, 2, {n, rowBytes}};
  qrt_tensor groups = {table.data(), QRT_I32, 2, {count, 2}};
  qrt_tensor scales = {scaleBits.data(), QRT_F16, 2, {n, count}};
  qrt_tensor zeroPoints = {codeBits.data(), QRT_U8, 2, {n, count}};
  qrt_tensor permutation = {order.data(), QRT_I32, 1, {k}};
  qrt_packed_desc desc = {sizeof(desc)};

  bytes = n * (rowBytes + count * (2 + format.isReordered));
  std::vector<Layer> layers(copiesOf(bytes));
  for (Layer &owner : layers) {
    qrt_layer *layer = nullptr;
    ok(qrt_cuda_packed_prepare(context, &desc, &codes, &groups, &scales,
                               format.isReordered ? &zeroPoints : nullptr,
                               format.isReordered ? &permutation : nullptr,
                               &layer));
    owner = {layer, qrt_cuda_layer_destroy};
  }
  return layers;
}

void Bench::timePacked(const Format &format, int64_t n, int64_t k,
                       const std::vector<int> &rowCounts) {
  int64_t bytes = 0;
  std::vector<Layer> layers = preparePacked(format, n, k, bytes);
  bool isInteger = format.input == QRT_I8;
  qrt_encoding real = {isInteger ? QRT_F32 : format.input, 0, 0, 0, 0};
  qrt_linear_desc desc = {sizeof(desc),
                          isInteger ? kByte : real,
                          isInteger,
                          {{}, -INFINITY, INFINITY, real},
                          0};
  for (int m : rowCounts) {
    qrt_tensor input = {(isInteger ? watch.bytes : watch.floats).get(),
                        format.input,
                        2,
                        {m, k}};
    qrt_tensor rowScales = {watch.floats.get(), QRT_F32, 1, {m}};
    qrt_tensor output = {watch.outputs.get(), real.dtype, 2, {m, n}};
    report({format.name, m, n, k, bytes, int(layers.size()),
            watch.multiplyHalves(m, n, k, copiesOf(2 * n * k))},
           [&](int copy) {
             ok(qrt_cuda_packed_linear(context, layers[copy].get(), &desc,
                                       &input, isInteger ? &rowScales : nullptr,
                                       nullptr, nullptr, &output));
           });
  }
}

/// Rows are dealt evenly to the experts. cuBLAS runs each chosen one in turn.
void Bench::timeMoe(const Format &format, int64_t n, int64_t k) {
  constexpr int kExperts = 8;
  int64_t bytes = 0;
  std::vector<Layer> layers = preparePacked(format, n, k, bytes);
  std::vector<const qrt_layer *> experts(kExperts);
  qrt_linear_desc desc = {sizeof(desc),
                          {format.input, 0, 0, 0, 0},
                          0,
                          {{}, -INFINITY, INFINITY, kFloat},
                          0};
  for (int m : {2, 32, 256, 1024, 4096}) {
    std::vector<int64_t> values(m);
    for (int row = 0; row < m; ++row)
      values[row] = row % kExperts;
    Memory memory = upload(values.data(), m * int64_t(sizeof(int64_t)));
    qrt_tensor choices = {memory.get(), QRT_I64, 1, {m}};
    qrt_tensor input = {watch.floats.get(), format.input, 2, {m, k}};
    qrt_tensor output = {watch.outputs.get(), QRT_F32, 2, {m, n}};
    int chosen = std::min(m, kExperts);
    report({format.name, m, n, k, chosen * bytes, int(layers.size()),
            watch.multiplyHalves(m / chosen, n, k, copiesOf(2 * n * k)),
            chosen},
           [&](int copy) {
             for (int index = 0; index < kExperts; ++index)
               experts[index] =
                   layers[(copy * chosen + index) % layers.size()].get();
             ok(qrt_cuda_moe(context, experts.data(), kExperts, &desc, &input,
                             nullptr, &choices, &output));
           });
  }
}

void Bench::timeW8A8(int64_t m, int64_t n, int64_t k) {
  auto weightBits = randomBytes(n * k, false);
  std::vector<float> scaleValues(n, 2e-4f);
  qrt_tensor weight = {weightBits.data(), QRT_I8, 2, {n, k}};
  qrt_tensor scales = {scaleValues.data(), QRT_F32, 1, {n}};
  qrt_tensor input = {watch.bytes.get(), QRT_I8, 2, {m, k}};
  qrt_tensor rowScales = {watch.floats.get(), QRT_F32, 1, {m}};
  for (bool isDynamic : {false, true}) {
    qrt_encoding result = isDynamic ? kFloat : kByte;
    qrt_linear_desc desc = {
        sizeof(desc), kByte, isDynamic, {{}, -INFINITY, INFINITY, result}, 0};
    qrt_layer *layer = nullptr;
    ok(qrt_cuda_linear_prepare(context, &desc, &weight, &scales, &scales,
                               &layer));
    Layer owner(layer, qrt_cuda_layer_destroy);
    qrt_tensor output = {watch.outputs.get(), result.dtype, 2, {m, n}};
    report({isDynamic ? "W8A8 row scales to f32" : "W8A8 static to i8", m, n, k,
            n * k, 1, watch.multiplyHalves(m, n, k, 1)},
           [&](int) {
             ok(qrt_cuda_linear(context, layer, &input,
                                isDynamic ? &rowScales : nullptr, nullptr,
                                &output));
           });
  }
}

/// On 32 square images, with a residual if the layer widens them. cuBLAS gets
/// the windows as a matrix, and has no residual.
void Bench::timeConv(int64_t side, int64_t n, int64_t channels, int kernel) {
  constexpr int64_t kImages = 32;
  int64_t m = kImages * side * side, k = channels * kernel * kernel;
  auto weightBits = randomBytes(n * k, false);
  std::vector<float> scaleValues(n, 2e-4f);
  qrt_tensor weight = {
      weightBits.data(), QRT_I8, 4, {n, kernel, kernel, channels}};
  qrt_tensor scales = {scaleValues.data(), QRT_F32, 1, {n}};
  bool adds = n > channels;
  int pad = kernel / 2;
  qrt_conv2d_desc desc = {
      sizeof(desc),
      kByte,
      {{kernel, kernel}, {1, 1}, {1, 1}, {pad, pad}, {pad, pad}},
      1,
      {adds ? kByte : qrt_encoding(), 0, INFINITY, kByte},
      0};
  qrt_layer *layer = nullptr;
  ok(qrt_cuda_conv2d_prepare(context, &desc, &weight, &scales, nullptr,
                             &layer));
  Layer owner(layer, qrt_cuda_layer_destroy);
  qrt_tensor input = {
      watch.bytes.get(), QRT_I8, 4, {kImages, side, side, channels}};
  qrt_tensor residual = {
      watch.floats.get(), QRT_I8, 4, {kImages, side, side, n}};
  qrt_tensor output = residual;
  output.data = watch.outputs.get();
  report({kernel == 1 ? "W8A8 1x1 convolution" : "W8A8 3x3 convolution", m, n,
          k, n * k, 1, watch.multiplyHalves(m, n, k, 1)},
         [&](int) {
           ok(qrt_cuda_conv2d(context, layer, &input,
                              adds ? &residual : nullptr, &output));
         });
}

static void run(std::set<std::string> arguments) {
  Bench bench(arguments.erase("--tilings"), arguments.erase("--portable"));
  bool wantsAll = arguments.empty();
  auto wants = [&](const char *name) {
    return arguments.erase(name) || wantsAll;
  };
  std::puts("Shapes are rows x N x K. GB/s counts only the weights.");
  const Format usual = {"4-bit g128", {4}, 128};
  const std::pair<int, int> shapes[] = {
      {28672, 8192}, {8192, 28672}, {14336, 4096}, {4096, 14336}, {4096, 4096}};
  if (wants("few")) {
    for (const Format &format : {usual, Format{"4-bit g32", {4}, 32}})
      for (auto [n, k] : shapes)
        bench.timePacked(format, n, k, {1, 16});
    bench.timePacked(usual, 2048, 2048, {1, 16});
  }
  if (wants("rows"))
    for (auto [n, k] : {shapes[0], shapes[2], shapes[4]})
      bench.timePacked(
          usual, n, k,
          {32, 64, 100, 128, 200, 256, 384, 512, 700, 1024, 2048, 4096});
  if (wants("widths")) {
    const Format integer = {"4-bit g128, i8 rows", {4}, 128, QRT_I8};
    for (const Format &format : std::vector<Format>{
             {"4-bit g128, f32 rows", {4}, 128, QRT_F32},
             {"4-bit g128 reordered", {4}, 128, QRT_F16, true},
             {"8-bit g128", {8}, 128},
             {"3-bit g128", {3}, 128},
             {"2-bit g64", {2}, 64},
             {"6,5,4,3-bit reordered", {6, 5, 4, 3}, 128, QRT_F16, true},
             integer})
      bench.timePacked(format, 28672, 8192, {1, 16, 256});
    bench.timePacked(integer, 4096, 4096, {1, 16, 64, 256});
  }
  if (wants("moe"))
    bench.timeMoe({"8 experts, 4-bit g128", {4}, 128}, 14336, 4096);
  if (wants("w8a8")) {
    for (int m : {16, 512, 4096})
      bench.timeW8A8(m, 4096, 4096);
    bench.timeW8A8(8192, 8192, 8192);
    bench.timeW8A8(4096, 768, 768);
    bench.timeW8A8(4096, 3072, 768);
  }
  if (wants("conv"))
    for (int side : {56, 28, 14, 7}) {
      int channels = 64 * 56 / side;
      bench.timeConv(side, channels, channels, 3);
      bench.timeConv(side, 4 * int64_t(channels), channels, 1);
    }
  if (!arguments.empty())
    throw std::runtime_error("unknown part '" + *arguments.begin() + "'");
}

int main(int argc, char **argv) {
  try {
    run({argv + 1, argv + argc});
  } catch (const std::runtime_error &error) {
    std::fprintf(stderr, "qrt-cuda-bench: error: %s\n", error.what());
    return 1;
  }
}
