//===- WeightsImage.cpp - The contents of a weights file ------------------===//

#include "Compile/WeightsImage.h"
#include "Runtime/Deploy/Checksum.h"
#include "Runtime/Deploy/WeightsFormat.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/Support/MathExtras.h"
#include "llvm/Support/SwapByteOrder.h"

namespace mlir::qgraph {

using namespace qrt::deploy;

static_assert(llvm::sys::IsLittleEndianHost);

template <typename T>
static StringRef asBytes(const T &value) {
  return {reinterpret_cast<const char *>(&value), sizeof(T)};
}

void WeightsImage::appendPadded(StringRef bytes) {
  static constexpr char kZeros[kWeightsAlignment] = {};
  pieces.push_back(bytes);
  pieces.emplace_back(kZeros, llvm::alignTo(bytes.size(), kWeightsAlignment) -
                                  bytes.size());
}

WeightsImage::WeightsImage(ArrayRef<ArrayRef<char>> constants) {
  std::string table;
  uint64_t end = llvm::alignTo(sizeof(WeightsHeader) +
                                   constants.size() * sizeof(WeightsEntry),
                               kWeightsAlignment);
  // Equal constants, such as a float embedding and its head, share their bytes.
  llvm::MapVector<StringRef, uint64_t> offsets;
  for (ArrayRef<char> constant : constants) {
    auto [known, isNew] =
        offsets.try_emplace({constant.data(), constant.size()}, end);
    table += asBytes(WeightsEntry{known->second, constant.size()});
    if (isNew)
      end += llvm::alignTo(constant.size(), kWeightsAlignment);
  }
  WeightsHeader header = {kWeightsMagic, kWeightsVersion,
                          uint32_t(constants.size()), end + sizeof(checksum)};
  start = asBytes(header).str() + table;
  appendPadded(start);
  for (StringRef bytes : llvm::make_first_range(offsets))
    appendPadded(bytes);

  Checksum sum;
  for (StringRef piece : pieces)
    sum.add(piece.data(), piece.size());
  checksum = sum.finish();
  pieces.push_back(asBytes(checksum));
}

} // namespace mlir::qgraph
