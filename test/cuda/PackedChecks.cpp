//===- PackedChecks.cpp - Packed matrices ---------------------------------===//

#include "Harness.h"

namespace qrt::test {

/// Equal groups of whole steps, equal small groups, or any mixture.
static std::vector<Group> randomGroups(Random &random) {
  int kind = random.between(0, 2);
  if (kind == 0)
    return std::vector<Group>(
        random.between(1, 7),
        {random.oneIn(2) ? 4 : 8, 128 * random.between(1, 2)});
  if (kind == 1)
    return std::vector<Group>(
        random.between(1, 40),
        {random.between(1, 8), 32 * random.between(1, 2)});
  std::vector<Group> groups(random.extent(14));
  for (Group &group : groups)
    group = {random.between(1, 8), random.extent(200)};
  return groups;
}

static PackedMatrix randomMatrix(Random &random) {
  int rows = random.extent(random.oneIn(4) ? 700 : 300);
  return {random, rows, randomGroups(random)};
}

static void checkRows(Random &random) {
  PackedMatrix matrix = randomMatrix(random);
  Tensor indices(QRT_I64, {2, matrix.rows ? random.extent(9) : 0});
  for (int64_t index = 0; index < indices.size(); ++index)
    indices.set(index, random.between(0, int(matrix.rows) - 1));
  compare(random, 0, [&](Runtime &r) {
    const qrt_layer *layer = r.prepare(matrix);
    r.ok(r.reconstruct(r.context, layer,
                       r.result(QRT_F32, {matrix.rows, matrix.depth})));
    r.ok(r.packedRows(r.context, layer, r.put(indices),
                      r.result(QRT_F32, {2, indices.shape[1], matrix.depth})));
  });
}

static void compareProduct(Random &random, const PackedMatrix &matrix,
                           qrt_dtype dtype, int64_t rows) {
  qrt_linear_desc desc = {sizeof(desc), kSigned, dtype == QRT_I8,
                          random.epilogue(), random.rounding()};
  desc.input.dtype = dtype;
  qrt_epilogue &epilogue = desc.epilogue;
  bool isHalf = dtype == QRT_F16 || dtype == QRT_BF16;
  Shape shape = {rows, matrix.rows};
  Tensor input = isHalf ? randomHalves(random, dtype, {rows, matrix.depth})
                        : random.tensor(dtype, {rows, matrix.depth});
  Tensor residual = random.tensor(epilogue.residual.dtype, shape);
  Tensor rowScales = dtype == QRT_I8 ? random.scales({rows}, 0.01f) : Tensor();
  Tensor bias =
      random.tensor(random.oneIn(2) ? QRT_F32 : QRT_NONE, {matrix.rows});

  double tolerance = 0;
  if (dtype != QRT_I8) {
    double typical = typicalSum(matrix);
    tolerance =
        1e-6 + typical * (isHalf && !roundsWeights(rows) ? 0x1p-18 : 0x1p-10);
    if (isHalf && random.oneIn(2)) {
      epilogue.residual.dtype = epilogue.output.dtype = dtype;
      residual = randomHalves(random, dtype, shape);
      tolerance += (2 + 3 * typical) * (dtype == QRT_F16 ? 0x1p-11 : 0x1p-8);
    } else if (epilogue.output.dtype != QRT_F32) {
      tolerance = std::ceil(tolerance / epilogue.output.scale);
    }
  }
  compare(random, tolerance, [&](Runtime &r) {
    qrt_linear_desc own = desc;
    for (qrt_encoding *encoding :
         {&own.input, &own.epilogue.residual, &own.epilogue.output})
      encoding->dtype = r.typeFor(encoding->dtype);
    r.ok(r.packedLinear(r.context, r.prepare(matrix), &own,
                        r.put({input, dtype}), r.put(rowScales), r.put(bias),
                        r.put({residual, epilogue.residual.dtype}),
                        r.result(epilogue.output.dtype, shape)));
  });
}

static qrt_dtype randomFloatType(Random &random) {
  return random.oneIn(3) ? QRT_F32 : random.oneIn(3) ? QRT_BF16 : QRT_F16;
}

static void checkFloatProduct(Random &random) {
  PackedMatrix matrix = randomMatrix(random);
  qrt_dtype dtype = randomFloatType(random);
  compareProduct(random, matrix, dtype,
                 random.extent(8 << random.between(0, 6)));
}

static void checkIntegerProduct(Random &random) {
  PackedMatrix matrix = randomMatrix(random);
  compareProduct(random, matrix, QRT_I8, random.extent(40));
}

/// Rows far outside the range of f16 keep their precision, and a row that holds
/// NaN spoils no other.
static void checkRange(Random &random) {
  PackedMatrix matrix(random, 70, {{4, 128}, {3, 77}});
  int64_t rows = random.oneIn(2) ? 5 : 300;
  double factor = std::ldexp(1, random.between(-80, 80));
  Tensor input = random.tensor(QRT_F32, {rows, matrix.depth});
  for (int64_t index = 0; index < input.size(); ++index)
    input.set(index, index == matrix.depth ? NAN : input[index] * factor);
  qrt_linear_desc desc = {sizeof(desc), kFloat, 0, kPlainFloat, 0};
  compare(random, typicalSum(matrix) * factor * 0x1p-10, [&](Runtime &r) {
    r.ok(r.packedLinear(r.context, r.prepare(matrix), &desc, r.put(input),
                        nullptr, nullptr, nullptr,
                        r.result(QRT_F32, {rows, matrix.rows})));
  });
}

/// The weights exceed f16, although their f16 scales do not.
static void checkLargeScales(Random &random) {
  PackedMatrix matrix(random, 70, {{8, 128}, {4, 64}});
  matrix.scaleType = QRT_F16;
  matrix.scales = Tensor(QRT_U16, {matrix.rows, 2}, 0x7bff);
  compareProduct(random, matrix, QRT_F32, random.oneIn(2) ? 5 : 200);
}

/// The scales of the rows and of the channels have a product below f32's range.
static void checkTinyScales(Random &random) {
  PackedMatrix matrix(random, 8, std::vector<Group>(8, {8, 128}));
  matrix.scaleType = QRT_F32;
  matrix.scales = Tensor(QRT_F32, {matrix.rows, 8}, 0x1p-32);
  int64_t rows = random.oneIn(2) ? 3 : 150;
  Tensor input(QRT_F32, {rows, matrix.depth}, 0x1p-98);
  qrt_linear_desc desc = {sizeof(desc), kFloat, 0, kPlainFloat, 0};
  compare(random, typicalSum(matrix) * 0x1p-108, [&](Runtime &r) {
    r.ok(r.packedLinear(r.context, r.prepare(matrix), &desc, r.put(input),
                        nullptr, nullptr, nullptr,
                        r.result(QRT_F32, {rows, matrix.rows})));
  });
}

/// Many splits, then several pieces of panels, then several blocks of rows.
static void checkLargeProduct(Random &random) {
  PackedMatrix wide(random, 4200, std::vector<Group>(64, {4, 128}));
  for (int rows : {1, 16, 64, 300})
    compareProduct(random, wide, randomFloatType(random), rows);
  PackedMatrix tall(random, 4200, {{5, 40}});
  compareProduct(random, tall, QRT_F32, 4200);
  compareProduct(random, tall, QRT_I8, 4200);
}

/// A group whose exact sum exceeds i32.
static void checkLongGroup(Random &random) {
  PackedMatrix matrix(random, 3, {{8, 70000}});
  std::fill(matrix.values.begin(), matrix.values.end(), 255);
  matrix.pack();
  matrix.zeroPoints = Tensor(QRT_U8, {3, 1}, 0.0);
  Tensor input(QRT_I8, {1, matrix.depth}, -128), scales(QRT_F32, {1}, 1.0);
  qrt_linear_desc desc = {sizeof(desc), kSigned, 1, kPlainFloat, 0};
  compare(random, 0, [&](Runtime &r) {
    r.ok(r.packedLinear(r.context, r.prepare(matrix), &desc, r.put(input),
                        r.put(scales), nullptr, nullptr,
                        r.result(QRT_F32, {1, 3})));
  });
}

std::vector<Check> packedChecks() {
  return {{"packed-rows", 120, checkRows},
          {"packed-float", 480, checkFloatProduct},
          {"packed-integer", 120, checkIntegerProduct},
          {"packed-range", 12, checkRange},
          {"packed-large-scales", 6, checkLargeScales},
          {"packed-tiny-scales", 12, checkTinyScales},
          {"packed-long-group", 1, checkLongGroup, true},
          {"large-packed", 1, checkLargeProduct, true}};
}

} // namespace qrt::test
