//===- MoeChecks.cpp - Mixtures of experts --------------------------------===//

#include "Harness.h"

#include <optional>

namespace qrt::test {

static std::vector<Group> randomGroups(Random &random, int depth,
                                       int uniformBits) {
  if (uniformBits != 0)
    return std::vector<Group>(depth / 128, {uniformBits, 128});
  std::vector<Group> groups;
  for (int left = depth; left > 0; left -= groups.back().size)
    groups.push_back({random.between(1, 8), random.between(1, left)});
  return groups;
}

/// Dense experts have their own clamp, bias and zero point.
static const qrt_layer *prepareDense(Random &random, Runtime &r,
                                     qrt_linear_desc desc, const Shape &shape) {
  bool isInteger = desc.input.dtype != QRT_F32;
  desc.epilogue.clamp_max = random.oneIn(2) ? INFINITY : 2;
  desc.input.zero_point = random.between(desc.input.min, desc.input.max);
  Tensor weight =
      isInteger ? random.integerWeights(shape) : random.tensor(QRT_F32, shape);
  Tensor scales = isInteger ? random.scales({shape[0]}, 1e-3f) : Tensor();
  Tensor bias = random.tensor(random.oneIn(2)                ? QRT_NONE
                              : isInteger && random.oneIn(2) ? QRT_I32
                                                             : QRT_F32,
                              {shape[0]});
  qrt_layer *layer = nullptr;
  r.ok(r.prepareLinear(r.context, &desc, weight.abi(), scales.abi(), bias.abi(),
                       &layer));
  return r.keep(layer);
}

static void compareMixture(Random &random, int count, int rows, int columns) {
  enum Kinds { kDense, kPacked, kBoth };
  int kinds = random.between(kDense, kBoth);
  qrt_linear_desc desc = {sizeof(desc), kFloat, random.oneIn(3), kPlainFloat,
                          0};
  desc.epilogue.clamp_min = random.oneIn(3) ? 0.01f : -INFINITY;
  if (desc.has_row_scales)
    desc.input = kSigned;
  else if (kinds == kDense && !random.oneIn(3))
    desc.input = random.integerEncoding();
  bool isFloat = desc.input.dtype == QRT_F32;
  int uniformBits = random.oneIn(2) ? 0 : random.oneIn(2) ? 4 : 8;
  int depth = uniformBits ? 128 * random.between(1, 9) : random.extent(500);

  // The values fit f16, so that no runtime rounds them.
  qrt_dtype dtype = isFloat && kinds == kPacked && random.oneIn(2)
                        ? QRT_F16
                        : desc.input.dtype;
  Tensor input = isFloat ? randomHalves(random, QRT_F16, {rows, depth})
                         : random.tensor(dtype, {rows, depth});
  if (dtype == QRT_F32)
    input = widen({input, QRT_F16});
  Tensor scales = desc.has_row_scales ? random.scales({rows}, 0.01f) : Tensor();
  Tensor choices(QRT_I64, {rows});
  bool isSkewed = random.oneIn(3);
  for (int row = 0; row < rows; ++row)
    choices.set(row, isSkewed && !random.oneIn(5)
                         ? count - 1
                         : random.between(-1, count - 1));

  // An expert without a matrix is dense.
  std::vector<std::optional<PackedMatrix>> matrices(count);
  double tolerance = isFloat ? 1e-3 : 0;
  for (auto &matrix : matrices) {
    if (kinds == kDense || (kinds == kBoth && random.oneIn(2)))
      continue;
    matrix.emplace(random, columns, randomGroups(random, depth, uniformBits));
    if (isFloat && roundsWeights(1))
      tolerance = std::max(tolerance, typicalSum(*matrix) * 0x1p-10);
  }

  int seed = random.between(0, 1 << 30);
  compare(random, tolerance, [&](Runtime &r) {
    Random same(seed);
    std::vector<const qrt_layer *> experts;
    experts.reserve(count);
    for (const auto &matrix : matrices)
      experts.push_back(matrix ? r.prepare(*matrix)
                               : prepareDense(same, r, desc, {columns, depth}));
    qrt_linear_desc own = desc;
    own.input.dtype = r.typeFor(dtype);
    r.ok(r.moe(r.context, experts.data(), count,
               kinds == kDense ? nullptr : &own, r.put({input, dtype}),
               r.put(scales), r.put(choices),
               r.result(QRT_F32, {rows, columns})));
  });
}

static void checkMixture(Random &random) {
  int count = random.between(1, 6);
  int rows = random.extent(8 << random.between(0, 6));
  compareMixture(random, count, rows, random.extent(200));
}

/// More experts than one launch lists, and more rows than routing has threads.
static void checkManyExperts(Random &random) {
  compareMixture(random, 600, 1500, 9);
}

static void checkBadChoice(Random &random) {
  Runtime r(kDefaultOptions);
  const qrt_layer *expert = r.prepare({random, 5, {{3, 40}}});
  qrt_linear_desc desc = {sizeof(desc), kFloat, 0, kPlainFloat, 0};
  Tensor choices(QRT_I64, {3}, std::vector<double>{-2, 1, 0x1p32});
  const qrt_tensor *output = r.result(QRT_F32, {3, 5});
  r.ok(r.moe(r.context, &expert, 1, &desc,
             r.put(random.tensor(QRT_F32, {3, 40})), nullptr, r.put(choices),
             output));
  r.fails(qrt_cuda_synchronize(r.context), QRT_MODEL_ERROR,
          "moe: a choice was out of range");
  requireClose(r.get(output), Tensor(QRT_F32, {3, 5}, 0.0));
}

std::vector<Check> moeChecks() {
  return {{"moe", 180, checkMixture},
          {"moe-bad-choice", 1, checkBadChoice},
          {"large-moe", 4, checkManyExperts, true}};
}

} // namespace qrt::test
