//===- Golden.cpp - The weight-only kernels on known matrices -------------===//
//
// Reads the layers that golden.py writes from the standard input.
//
//===----------------------------------------------------------------------===//

#include "Harness.h"

#include <algorithm>
#include <iostream>

using namespace qrt::test;

namespace {
struct GoldenLayer {
  /// The type of the scales, and of the producer's weights.
  qrt_dtype dtype;
  Tensor codes, groups, scales, zeroPoints, permutation;
  /// [K, N], which is the product with the identity.
  Tensor expected;
};
} // namespace

/// The rank, the extents and the values. Rank 0 is an absent tensor.
static Tensor readTensor(qrt_dtype dtype) {
  size_t rank = 0;
  std::cin >> rank;
  Shape shape(rank);
  for (int64_t &extent : shape)
    std::cin >> extent;
  Tensor tensor = rank == 0 ? Tensor() : Tensor(dtype, shape);
  for (int64_t index = 0, size = rank ? tensor.size() : 0; index < size;
       ++index) {
    double value = 0;
    std::cin >> value;
    tensor.set(index, value);
  }
  require(bool(std::cin), "the input is cut short");
  return tensor;
}

static const qrt_layer *prepare(Runtime &r, const GoldenLayer &golden) {
  qrt_packed_desc desc = {sizeof(desc)};
  qrt_tensor scales = *golden.scales.abi();
  scales.dtype = golden.dtype;
  qrt_layer *layer = nullptr;
  r.ok(r.preparePacked(r.context, &desc, golden.codes.abi(),
                       golden.groups.abi(), &scales, golden.zeroPoints.abi(),
                       golden.permutation.abi(), &layer));
  return r.keep(layer);
}

/// What the producer's last rounding may have moved `weight` by.
static double roundingOf(const GoldenLayer &golden, double weight) {
  return std::abs(weight) * (golden.dtype == QRT_F16 ? 0x1p-11 : 0x1p-8) +
         0x1p-25;
}

static void requireNear(double actual, double expected, double tolerance,
                        const char *what, int64_t row, int64_t channel) {
  if (!(std::abs(actual - expected) <= tolerance))
    require(false, std::string(what) + ": [" + std::to_string(row) + ", " +
                       std::to_string(channel) + "] is " +
                       std::to_string(actual) + ", not " +
                       std::to_string(expected));
}

static void checkReconstruct(Runtime &r, const qrt_layer *layer,
                             const GoldenLayer &golden) {
  int64_t depth = golden.expected.shape[0], width = golden.expected.shape[1];
  const qrt_tensor *output = r.result(QRT_F32, {width, depth});
  r.ok(r.reconstruct(r.context, layer, output));
  Tensor weights = r.get(output);
  for (int64_t k = 0; k < depth; ++k)
    for (int64_t n = 0; n < width; ++n) {
      double expected = golden.expected[k * width + n];
      requireNear(weights[n * depth + k], expected,
                  roundingOf(golden, expected), "reconstruct", k, n);
    }
}

static Tensor multiply(Runtime &r, const qrt_layer *layer, Typed input,
                       qrt_dtype outputType, int64_t width) {
  bool isInteger = input.dtype == QRT_I8;
  int64_t rows = input.bits.shape[0];
  qrt_linear_desc desc = {sizeof(desc), kSigned, isInteger, kPlainFloat, 0};
  desc.input.dtype = input.dtype;
  desc.epilogue.output.dtype = outputType;
  const qrt_tensor *output = r.result(outputType, {rows, width});
  r.ok(
      r.packedLinear(r.context, layer, &desc, r.put(input),
                     r.put(isInteger ? Tensor(QRT_F32, {rows}, 1.0) : Tensor()),
                     nullptr, nullptr, output));
  return r.get(output);
}

/// Rows of the identity, in pieces for each size of tile, give the producer's
/// weights exactly once the output rounds as it did.
static void checkIdentity(Runtime &r, const qrt_layer *layer,
                          const GoldenLayer &golden) {
  constexpr int kHalfOne = 0x3c00;
  constexpr int64_t kPieces[] = {1, 7, 13, 29, 64};
  int64_t depth = golden.expected.shape[0], width = golden.expected.shape[1];
  for (int64_t first = 0, piece = 0; first < depth; ++piece) {
    int64_t rows =
        std::min(kPieces[std::min<int64_t>(piece, 4)], depth - first);
    Tensor input(QRT_U16, {rows, depth}, 0.0);
    for (int64_t row = 0; row < rows; ++row)
      input.set(row * depth + first + row, kHalfOne);
    Tensor output = multiply(r, layer, {input, QRT_F16}, golden.dtype, width);
    for (int64_t index = 0; index < rows * width; ++index)
      requireNear(output[index], golden.expected[first * width + index], 0,
                  "identity", first + index / width, index % width);
    first += rows;
  }
}

/// Checks a sample of the rows.
static void checkProduct(Runtime &r, const qrt_layer *layer,
                         const GoldenLayer &golden, Typed input) {
  int64_t depth = golden.expected.shape[0], width = golden.expected.shape[1];
  Tensor output = multiply(r, layer, input, QRT_F32, width);
  Tensor values = widen(input);
  for (int64_t row = 0; row < values.shape[0]; row += 1 + row / 4)
    for (int64_t n = 0; n < width; ++n) {
      double sum = 0, tolerance = 0;
      for (int64_t k = 0; k < depth; ++k) {
        double x = values[row * depth + k], w = golden.expected[k * width + n];
        sum += x * w;
        tolerance += std::abs(x) * roundingOf(golden, w);
      }
      requireNear(output[row * width + n], sum, tolerance, "product", row, n);
    }
}

static void check(const GoldenLayer &golden) {
  Runtime r(kDefaultOptions);
  const qrt_layer *layer = prepare(r, golden);
  checkReconstruct(r, layer, golden);
  checkIdentity(r, layer, golden);
  Random random(1);
  int64_t depth = golden.expected.shape[0];
  for (int64_t rows : {3, 300})
    checkProduct(r, layer, golden,
                 {randomHalves(random, QRT_F16, {rows, depth}), QRT_F16});
  checkProduct(r, layer, golden, random.tensor(QRT_I8, {3, depth}));
}

int main() {
  std::ios::sync_with_stdio(false);
  int count = 0, failures = 0;
  for (std::string name, type; std::cin >> name >> type; ++count) {
    try {
      check({type == "BF16" ? QRT_BF16 : QRT_F16, readTensor(QRT_U8),
             readTensor(QRT_I32), readTensor(QRT_U16), readTensor(QRT_U8),
             readTensor(QRT_I32), readTensor(QRT_F32)});
      std::cout << "ok   " << name << std::endl;
    } catch (const std::runtime_error &error) {
      std::cout << "FAIL " << name << ": " << error.what() << std::endl;
      ++failures;
    }
  }
  return count == 0 || failures != 0;
}
