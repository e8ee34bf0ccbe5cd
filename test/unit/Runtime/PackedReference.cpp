//===- PackedReference.cpp - Packed matrices, written naively -------------===//

#include "PackedReference.h"

namespace qrt::test {

PackedMatrix::PackedMatrix(Random &random, int64_t rows,
                           const std::vector<Group> &table)
    : rows(rows), table(table) {
  int64_t count = table.size();
  groups = Tensor(QRT_I32, {count, 2});
  for (int64_t group = 0; group < count; ++group) {
    groups.set(2 * group, table[group].bits);
    groups.set(2 * group + 1, table[group].size);
    depth += table[group].size;
  }
  for (int64_t row = 0; row < rows; ++row)
    for (Group group : table)
      for (int index = 0; index < group.size; ++index)
        values.push_back(random.between(0, (1 << group.bits) - 1));
  pack();

  // Scales of either sign below 2^-7, with zeros and subnormal f16 values.
  scaleType = random.oneIn(3) ? QRT_F32 : random.oneIn(2) ? QRT_F16 : QRT_BF16;
  scales = Tensor(scaleType == QRT_F32 ? QRT_F32 : QRT_U16, {rows, count});
  for (int64_t index = 0; index < scales.size(); ++index) {
    int sign = random.between(0, 1) << 15;
    if (random.oneIn(20))
      scales.set(index, 0);
    else if (scaleType == QRT_F32)
      scales.set(index, random.real(-0x1p-7f, 0x1p-7f));
    else if (scaleType == QRT_F16)
      scales.set(index, sign | random.between(0, 0x1fff));
    else
      scales.set(index, sign | random.between(0x3a00, 0x3bff));
  }
  if (random.oneIn(2))
    zeroPoints = random.tensor(random.oneIn(2) ? QRT_U8 : QRT_I8, scales.shape);
  if (random.oneIn(2)) {
    permutation = Tensor(QRT_I32, {depth});
    for (int position = 0; position < depth; ++position) {
      int other = random.between(0, position);
      permutation.set(position, permutation[other]);
      permutation.set(other, position);
    }
  }
}

void PackedMatrix::pack() {
  int64_t rowBytes = 0;
  for (Group group : table)
    rowBytes += (group.bits * group.size + 7) / 8;
  std::vector<uint8_t> bytes(rows * rowBytes, 255);
  int64_t bit = 0, next = 0;
  for (int64_t row = 0; row < rows; ++row)
    for (Group group : table) {
      for (int index = 0; index < group.size; ++index, ++next)
        for (int place = 0; place < group.bits; ++place, ++bit)
          bytes[bit / 8] ^= (~values[next] >> place & 1) << bit % 8;
      bit += -bit & 7;
    }
  codes = Tensor(QRT_U8, {rows, rowBytes},
                 std::vector<double>(bytes.begin(), bytes.end()));
}

qrt_status PackedMatrix::prepare(qrt_context *context, LayerPtr &layer) const {
  qrt_packed_desc desc = {sizeof(desc)};
  qrt_tensor typedScales = *scales.abi();
  typedScales.dtype = scaleType;
  qrt_layer *prepared = nullptr;
  qrt_status status = qrt_cpu_packed_prepare(
      context, &desc, codes.abi(), groups.abi(), &typedScales, zeroPoints.abi(),
      permutation.abi(), &prepared);
  layer.reset(prepared);
  return status;
}

float PackedMatrix::scale(int64_t row, int64_t group) const {
  double stored = scales[row * table.size() + group];
  if (scaleType == QRT_F32)
    return float(stored);
  int bits = int(stored), digits = scaleType == QRT_F16 ? 10 : 7;
  int bias = scaleType == QRT_F16 ? 15 : 127;
  int exponent = (bits & 0x7fff) >> digits, fraction = bits % (1 << digits);
  float magnitude = std::ldexp(float(fraction + (exponent ? 1 << digits : 0)),
                               std::max(exponent, 1) - bias - digits);
  return bits & 0x8000 ? -magnitude : magnitude;
}

template <typename Visit>
void PackedMatrix::forEachCode(int64_t row, int64_t group, int64_t start,
                               Visit visit) const {
  int zeroPoint = zeroPoints.abi()
                      ? int(zeroPoints[row * table.size() + group]) & 255
                      : 1 << (table[group].bits - 1);
  for (int64_t p = start; p < start + table[group].size; ++p)
    visit(permutation.dtype == QRT_NONE ? p : int64_t(permutation[p]),
          values[row * depth + p] - zeroPoint);
}

Tensor PackedMatrix::dense() const {
  Tensor matrix(QRT_F32, {rows, depth});
  for (int64_t row = 0; row < rows; ++row)
    for (size_t g = 0, start = 0; g < table.size(); start += table[g++].size)
      forEachCode(row, g, start, [&](int64_t column, int centered) {
        matrix.set(row * depth + column, float(centered) * scale(row, g));
      });
  return matrix;
}

Tensor PackedMatrix::linear(const qrt_linear_desc &desc, const Tensor &input,
                            const Tensor &rowScales, const Tensor &bias,
                            const Tensor &residual) const {
  Shape shape = input.shape;
  shape.back() = rows;
  Tensor output(desc.epilogue.output.dtype, shape);
  for (int64_t index = 0; index < output.size(); ++index) {
    int64_t m = index / rows, n = index % rows;
    float y = 0;
    for (size_t g = 0, start = 0; g < table.size(); start += table[g++].size) {
      double sum = 0;
      forEachCode(n, g, start, [&](int64_t column, int centered) {
        sum += input[m * depth + column] * centered;
      });
      y += float(sum) * scale(n, g);
    }
    if (rowScales.abi())
      y *= float(rowScales[m]);
    if (bias.abi())
      y += float(bias[n]);
    output.set(index, finish(y, desc.epilogue, desc.rounding, residual, index));
  }
  return output;
}

} // namespace qrt::test
