//===- PackedMatrix.h - Low-bit weights in a portable layout ----*- C++ -*-===//

#ifndef QGRAPH_LIB_NUMERICS_PACKEDMATRIX_H
#define QGRAPH_LIB_NUMERICS_PACKEDMATRIX_H

#include "qrt/qrt.h"
#include "llvm/ADT/ArrayRef.h"

#include <vector>

namespace mlir::qgraph {

/// `PerToken` and `PerTensor` find symmetric scales at run time.
enum class InputRounding { None, Static, PerToken, PerTensor };

/// How a checkpoint says that a layer turns its input into int8.
struct InputQuantization {
  InputRounding rounding = InputRounding::None;
  bool isSymmetric = true;
  /// Both are 0 unless the rounding is `Static`.
  float scale = 0;
  int32_t zeroPoint = 0;

  bool operator==(const InputQuantization &other) const {
    return rounding == other.rounding && isSymmetric == other.isSymmetric &&
           scale == other.scale && zeroPoint == other.zeroPoint;
  }
};

/// A weight of `rows` output channels by `columns` inputs. The columns are
/// stored in consecutive groups, each with its own size and width in bits.
///
///   W[n, permutation[p]] = float(code[n, p] - zeroPoint[n, g]) * scale[n, g]
///
/// where g is the group of position p.
struct PackedMatrix {
  int64_t rows = 0, columns = 0;
  std::vector<int32_t> groupBits, groupSizes;
  /// For each row, each group's unsigned codes as a stream of bits, lowest
  /// first, padded with zeros to a whole byte.
  std::vector<uint8_t> codes;
  /// [rows, groups], as QRT_F32, QRT_F16 or QRT_BF16.
  qrt_dtype scaleType = QRT_F32;
  std::vector<char> scales;
  /// [rows, groups]. Empty stands for 2^(bits - 1).
  std::vector<uint8_t> zeroPoints;
  /// Empty stands for the identity.
  std::vector<int32_t> permutation;

  InputQuantization input;
  /// For a static layer of one group whose bias is stored as integers; else
  /// empty. A unit of `bias[n]` is `input.scale * scale[n]`.
  std::vector<int32_t> bias;
};

inline int64_t getGroupBytes(int64_t bits, int64_t size) {
  return (bits * size + 7) / 8;
}

/// The bytes of one row of codes.
inline int64_t getRowBytes(llvm::ArrayRef<int32_t> groupBits,
                           llvm::ArrayRef<int32_t> groupSizes) {
  int64_t bytes = 0;
  for (size_t group = 0; group < groupBits.size(); ++group)
    bytes += getGroupBytes(groupBits[group], groupSizes[group]);
  return bytes;
}

/// Code number `index` of the group that starts at `group`.
inline unsigned readCode(const uint8_t *group, int64_t index, int bits) {
  int64_t first = index * bits;
  unsigned value = group[first / 8];
  if (first % 8 + bits > 8)
    value |= unsigned(group[first / 8 + 1]) << 8;
  return (value >> first % 8) & ((1U << bits) - 1);
}

/// The same place must hold zeros.
inline void writeCode(uint8_t *group, int64_t index, int bits, unsigned code) {
  int64_t first = index * bits;
  group[first / 8] |= uint8_t(code << first % 8);
  if (first % 8 + bits > 8)
    group[first / 8 + 1] |= uint8_t(code >> (8 - first % 8));
}

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_NUMERICS_PACKEDMATRIX_H
