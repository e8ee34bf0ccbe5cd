//===- SafetensorsFuzzer.cpp - Fuzzing the safetensors reader -------------===//

#include "Tensors.h"
#include "llvm/Support/Endian.h"

using namespace mlir::qgraph;

constexpr size_t kHeaderAt = sizeof(uint64_t);

/// Mostly keeps the length of the header right.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size,
                                          size_t maxSize, unsigned seed) {
  size = LLVMFuzzerMutate(data, size, maxSize);
  int depth = 0;
  for (size_t i = kHeaderAt; seed % 4 != 0 && i < size; ++i) {
    depth += (data[i] == '{') - (data[i] == '}');
    if (depth == 0) {
      llvm::support::endian::write64le(data, i + 1 - kHeaderAt);
      break;
    }
  }
  return size;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  llvm::StringRef file = llvm::toStringRef(llvm::ArrayRef(data, size));
  readTensors(file);
  return file.substr(kHeaderAt).starts_with("{") ? 0 : kIgnoreInput;
}
