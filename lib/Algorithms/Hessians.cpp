//===- Hessians.cpp - The Hessian of a layer's squared error --------------===//

#include "Algorithms/Hessians.h"
#include "Algorithms/Channels.h"
#include "Analysis/Layout.h"
#include "qgraph/Kind.h"
#include "qrt/cpu.h"

namespace mlir::qgraph {

Multiplier::Multiplier(int threads) {
  qrt_context_options options = {sizeof(options), threads, nullptr};
  status = qrt_cpu_context_create(&options, &context);
}

Multiplier::~Multiplier() { qrt_cpu_context_destroy(context); }

// NOLINTNEXTLINE(readability-non-const-parameter): written through a tensor.
void Multiplier::multiply(const float *lhs, const float *rhs, float *out,
                          int64_t m, int64_t k, int64_t n, bool transposed) {
  qrt_matmul_desc desc = {};
  desc.size = sizeof(desc);
  desc.lhs.dtype = desc.rhs.dtype = desc.epilogue.output.dtype = QRT_F32;
  desc.epilogue.clamp_min = -INFINITY;
  desc.epilogue.clamp_max = INFINITY;
  desc.rhs_layout = transposed ? QRT_RHS_TRANSPOSED : 0;
  qrt_tensor left = {const_cast<float *>(lhs), QRT_F32, 3, {1, m, k}};
  qrt_tensor right = {const_cast<float *>(rhs),
                      QRT_F32,
                      3,
                      {1, transposed ? n : k, transposed ? k : n}};
  qrt_tensor result = {out, QRT_F32, 3, {1, m, n}};
  if (status == QRT_OK)
    status = qrt_cpu_matmul(context, &desc, &left, &right, nullptr, &result);
}

LogicalResult Multiplier::check(Location loc) const {
  if (status == QRT_OK)
    return success();
  return emitError(loc) << qrt_cpu_context_error(context);
}

SmallVector<int64_t> findWindowStarts(const Window &window, size_t axis,
                                      int64_t size) {
  int64_t end = size + window.padding[axis + 2] -
                (window.kernel[axis] - 1) * window.dilations[axis];
  SmallVector<int64_t> starts;
  for (int64_t start = -window.padding[axis]; start < end;
       start += window.strides[axis])
    starts.push_back(start);
  return starts;
}

/// A whole Hessian takes size^2 floats for each group, and size^3 steps to
/// factor. Where that would dwarf the weights, only blocks of it are kept.
static int64_t chooseBlockSize(int64_t size, int64_t groups, int64_t weights) {
  constexpr int64_t kFreeFloats = 1 << 26, kFloatsPerWeight = 16;
  constexpr int64_t kWidestWhole = 1 << 16, kUnit = 128, kWidestBlock = 1024;
  int64_t affordable = std::max(kFreeFloats, kFloatsPerWeight * weights) /
                       std::max<int64_t>(groups * size, 1);
  if (size <= std::clamp(affordable, kUnit, kWidestWhole))
    return size;
  return std::clamp(affordable / kUnit * kUnit, kUnit, kWidestBlock);
}

Hessians::Hessians(ArrayRef<const Layer *> readers, size_t samples,
                   Multiplier &multiplier)
    : layer(*readers.front()), multiplier(multiplier) {
  auto getWeightShape = [](const Layer &reader) {
    return getCanonicalShape(*reader.find(OperandRole::Weight));
  };
  SmallVector<int64_t> shape = getWeightShape(layer);
  groupChannels = shape.back();
  size = ShapedType::getNumElements(ArrayRef(shape).drop_front());
  int64_t weights = 0;
  for (const Layer *reader : readers)
    weights += ShapedType::getNumElements(getWeightShape(*reader));
  blockSize = chooseBlockSize(size, layer.groups, weights);
  // These are no powers of two, so that a batch's rows use different cache
  // sets.
  batchSize = blockSize == size ? 496 : 112;
  // More patches than this hardly change the estimate.
  quota = double(std::max<int64_t>(16 * blockSize, 16384)) / double(samples);
  batch.resize(layer.groups * size * batchSize);
  while (int64_t(sums.size()) < layer.groups)
    sums.emplace_back(size, blockSize);
}

void Hessians::put(int64_t tap, const float *channels, float factor) {
  for (int64_t group = 0; group < layer.groups; ++group) {
    float *column =
        &batch[(group * size + tap * groupChannels) * batchSize + waiting];
    for (int64_t k = 0; k < groupChannels; ++k)
      column[k * batchSize] = *channels++ * factor;
  }
}

void Hessians::endPatch() {
  ++patches;
  if (++waiting == batchSize)
    flush();
}

void Hessians::flush() {
  constexpr int64_t kStrip = 384;
  if (std::exchange(waiting, 0) == 0)
    return;
  std::vector<float> products(std::min(kStrip, blockSize) * blockSize);
  for (auto [group, sum] : llvm::enumerate(sums)) {
    const float *columns = &batch[group * size * batchSize];
    for (int64_t first = 0, end = 0; first < size; first = end) {
      int64_t blockEnd = std::min((first / blockSize + 1) * blockSize, size);
      end = std::min(first + kStrip, blockEnd);
      multiplier.multiply(columns + first * batchSize,
                          columns + first * batchSize, products.data(),
                          blockEnd - first, batchSize, end - first,
                          /*transposed=*/true);
      const float *next = products.data();
      for (int64_t row = first; row < blockEnd; ++row) {
        float *line = &sum.values[sum.getRowOffset(row)];
        for (int64_t column = first; column < end; ++column)
          line[column] += *next++;
      }
    }
  }
  llvm::fill(batch, 0);
}

void Hessians::addPatch(const WatchedTensor &input, int64_t image, int64_t top,
                        int64_t left) {
  const Window &window = layer.window;
  int64_t height = input.shape[1], width = input.shape[2];
  for (int64_t tap = 0; tap < size / groupChannels; ++tap) {
    int64_t y = top + tap / window.kernel[1] * window.dilations[0];
    int64_t x = left + tap % window.kernel[1] * window.dilations[1];
    if (y >= 0 && y < height && x >= 0 && x < width)
      put(tap,
          &input.values[((image * height + y) * width + x) * input.shape[3]],
          1);
  }
  endPatch();
}

void Hessians::add(const WatchedTensor &input) {
  auto isTaken = [&](int64_t among) {
    return double(random()) * double(among) <= quota * std::minstd_rand::max();
  };
  if (!isConvolution(layer)) {
    std::vector<float> weights = weighRows(layer, input);
    for (auto [row, weight] : llvm::enumerate(weights)) {
      if (weight == 0 || !isTaken(int64_t(weights.size())))
        continue;
      put(0, &input.values[row * size], std::sqrt(weight));
      endPatch();
    }
    return;
  }
  std::array starts = {findWindowStarts(layer.window, 0, input.shape[1]),
                       findWindowStarts(layer.window, 1, input.shape[2])};

  for (int64_t image = 0; image < input.shape[0]; ++image)
    for (int64_t top : starts[0])
      for (int64_t left : starts[1])
        if (isTaken(input.shape[0] *
                    int64_t(starts[0].size() * starts[1].size())))
          addPatch(input, image, top, left);
}

BlockMatrix Hessians::take(int64_t group) {
  flush();
  return std::move(sums[group]);
}

} // namespace mlir::qgraph
