//===- Attention.h - A checked call of attention ----------------*- C++ -*-===//

#ifndef QRT_CPU_ATTENTION_ATTENTION_H
#define QRT_CPU_ATTENTION_ATTENTION_H

#include "CPU/Context.h"

namespace qrt::cpu {

/// The keys or the values of a call.
struct RowMatrices {
  bool isCoded() const { return format >= kByteRows && !isPlain; }
  /// Some of the rows that matrix `matrix` of the queries attends to.
  StoredRows rows(int64_t matrix, Range range) const {
    return {data + (matrix / sharers * capacity + range.begin) * stride, stride,
            range.size(), width};
  }

  const char *data;
  RowFormat format;
  /// The numbers in a row, and its bytes.
  int64_t width, stride;
  /// The rows of a matrix, and the matrices of queries that share it.
  int64_t capacity, sharers;
  /// Bytes without a rotation or a scale.
  bool isPlain;
};

/// Copies the scale of each coded row.
void readRowScales(const StoredRows &rows, float *scales);

/// Many queries take this many keys at a time.
constexpr int64_t kBlockKeys = 96;
constexpr int64_t kDeepestIntegerKeys = QRT_DEEPEST_INTEGER_KEYS;

struct Attention {
  /// Keys and values are then plain codes too.
  bool hasIntegers() const { return queryType != QRT_F32; }
  StoredRows queryRows(int64_t matrix, Range range) const {
    int64_t stride = keys.width * elementBytes(queryType);
    return {queries + (matrix * rows + range.begin) * stride, stride,
            range.size(), keys.width};
  }
  /// Some rows of queries as the stored keys need them. These are the caller's
  /// own, or else rotated into `scratch`.
  const float *prepareQueries(int64_t matrix, Range range,
                              float *scratch) const;
  /// Writes sums / total as a row of the output. It overwrites `sums`.
  void writeOutput(int64_t matrix, int64_t row, float *sums, float total) const;

  const Kernels &kernels;
  qrt_attention_desc desc;
  int64_t batch, rows;
  /// How many keys are read.
  int64_t length;
  const char *queries;
  RowMatrices keys, values;
  const qrt_tensor *biases[2], *bounds;
  char *output;
  Encoder encoder;
  qrt_dtype queryType = QRT_F32;
};

/// Few queries are a stream of dot products with the keys, and many fill the
/// lanes of tiles.
int64_t fewQueriesBytes(const Context &context, const Attention &call);
void attendFewQueries(Context &context, const Attention &call);
int64_t manyQueriesBytes(const Context &context, const Attention &call);
void attendManyQueries(Context &context, const Attention &call);

/// The most queries that attendFewQueries takes.
constexpr int64_t kFewQueries = 9;

} // namespace qrt::cpu

#endif // QRT_CPU_ATTENTION_ATTENTION_H
