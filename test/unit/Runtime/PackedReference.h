//===- PackedReference.h - Packed matrices, written naively -----*- C++ -*-===//

#ifndef QRT_TEST_PACKEDREFERENCE_H
#define QRT_TEST_PACKEDREFERENCE_H

#include "Random.h"

namespace qrt::test {

struct Group {
  int bits;
  int size;
};

/// The arguments of qrt_cpu_packed_prepare, and the values that they stand for.
class PackedMatrix {
public:
  /// Random codes and scales, with or without zero points and a permutation.
  PackedMatrix(Random &random, int64_t rows, const std::vector<Group> &table);

  /// Writes `codes` from `values`, with ones in the bits that pad a group.
  void pack();
  qrt_status prepare(qrt_context *context, LayerPtr &layer) const;

  /// [N, K].
  Tensor dense() const;
  Tensor linear(const qrt_linear_desc &desc, const Tensor &input,
                const Tensor &rowScales, const Tensor &bias,
                const Tensor &residual) const;

  int64_t rows, depth = 0;
  /// The codes, [N, K] in stored order.
  std::vector<int> values;
  qrt_dtype scaleType;
  /// `scales` holds the bits of f16 and bf16 values as u16.
  Tensor codes, groups, scales, zeroPoints, permutation;

private:
  float scale(int64_t row, int64_t group) const;
  /// Calls visit(original column, code - zero point) on a group from `start`.
  template <typename Visit>
  void forEachCode(int64_t row, int64_t group, int64_t start,
                   Visit visit) const;

  std::vector<Group> table;
};

} // namespace qrt::test

#endif // QRT_TEST_PACKEDREFERENCE_H
