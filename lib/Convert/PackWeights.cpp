//===- PackWeights.cpp - Puts packed matrices in place of weights ---------===//

#include "Analysis/Packed.h"
#include "Convert/Packing.h"
#include "llvm/Support/xxhash.h"

namespace mlir::qgraph {

static std::pair<uint64_t, uint64_t> hash(const PackedMatrix &matrix) {
  auto hashAll = [](const auto &values) {
    return llvm::xxh3_128bits({reinterpret_cast<const uint8_t *>(values.data()),
                               values.size() * sizeof(values[0])});
  };
  llvm::XXH128_hash_t whole = hashAll(
      std::array{hashAll(std::array{matrix.rows, int64_t(matrix.scaleType)}),
                 hashAll(matrix.groupBits), hashAll(matrix.groupSizes),
                 hashAll(matrix.codes), hashAll(matrix.scales),
                 hashAll(matrix.zeroPoints), hashAll(matrix.permutation)});
  return {whole.low64, whole.high64};
}

/// The copy shares the data of the constants.
static Value clone(OpBuilder &builder, ReconstructOp matrix) {
  IRMapping mapping;
  for (Value part : matrix->getOperands())
    builder.clone(*part.getDefiningOp(), mapping);
  return builder.clone(*matrix, mapping)->getResult(0);
}

Value WeightPacker::place(const GroupedWeight &weight,
                          const PackedMatrix &matrix) {
  AnnotateOp op = weight.op;
  ReconstructOp &known = packed[hash(matrix)];
  OpBuilder builder(op);
  Value dense =
      known ? clone(builder, known)
            : createReconstruct(builder, op.getLoc(), matrix, op.getSite());
  known = dense.getDefiningOp<ReconstructOp>();
  return weight.arrange(builder, dense);
}

FailureOr<Value> WeightPacker::pack(AnnotateOp op) {
  FailureOr<GroupedWeight> weight = GroupedWeight::read(op);
  if (failed(weight))
    return failure();
  FailureOr<PackedMatrix> matrix = roundToNearest(*weight);
  if (failed(matrix))
    return failure();
  return place(*weight, *matrix);
}

} // namespace mlir::qgraph
