//===- CheckpointFuzzer.cpp - Fuzzing the readers of packed weights -------===//

#include "Formats/Checkpoints/WeightMapper.h"
#include "Tensors.h"
#include "llvm/ADT/Sequence.h"

using namespace mlir;
using namespace mlir::qgraph;

static void checkMatrix(const PackedMatrix &matrix) {
  size_t numGroups = matrix.groupBits.size(), rows = matrix.rows;
  int64_t columns = 0;
  for (auto [bits, size] :
       llvm::zip_equal(matrix.groupBits, matrix.groupSizes)) {
    check(llvm::is_contained({2, 3, 4, 5, 6, 8}, bits) && size > 0,
          "a group has columns of a known width");
    columns += size;
  }
  check(columns == matrix.columns, "the groups add up");
  check(matrix.codes.size() ==
            rows * getRowBytes(matrix.groupBits, matrix.groupSizes),
        "each row has its codes");
  check(matrix.scales.size() ==
            rows * numGroups * getElementSize(matrix.scaleType),
        "each group has a scale");
  check(matrix.zeroPoints.empty() ||
            matrix.zeroPoints.size() == rows * numGroups,
        "all groups have zero points, or none");
  for (auto [index, zero] : llvm::enumerate(matrix.zeroPoints))
    check(zero >> matrix.groupBits[index % numGroups] == 0,
          "a zero point is a code");
  check(matrix.bias.empty() ||
            (matrix.bias.size() == rows && matrix.input.scale > 0),
        "a bias is for each row, and needs the scale of the input");
  std::vector<int32_t> sorted = matrix.permutation;
  llvm::sort(sorted);
  check(sorted.empty() || llvm::equal(sorted, llvm::seq(columns)),
        "the permutation is one");
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size,
                                          size_t maxSize, unsigned seed) {
  return mutateSafetensors(data, size, maxSize, seed);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  std::string path = writeInput(llvm::toStringRef(ArrayRef(data, size)));
  auto checkpoint = llvm::expectedToOptional(Checkpoint::open(path));
  if (!checkpoint)
    return kIgnoreInput;
  for (const auto &shape :
       {SmallVector<int64_t>{-1, -1}, {8, 32}, {5, 31}, {0, 32}, {8, 0}}) {
    TensorSignature argument{"model.fc.weight", QRT_F32, shape};
    auto source = llvm::expectedToOptional(
                      WeightMapper(*checkpoint, argument).find(argument))
                      .value_or(std::nullopt);
    if (!source || !source->isPacked)
      break;
    auto parts = source->readPacked(*checkpoint, argument.shape);
    if (parts)
      llvm::for_each(*parts, checkMatrix);
    else
      check(StringRef(toString(parts.takeError())).contains("' of '" + path),
            "a message names a tensor and the file");
  }
  return 0;
}
