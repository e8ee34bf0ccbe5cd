//===- NpyFuzzer.cpp - Fuzzing the .npy reader ----------------------------===//

#include "Formats/Tensors/TensorFile.h"
#include "Tensors.h"

using namespace mlir;
using namespace mlir::qgraph;

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size,
                                          size_t maxSize, unsigned seed) {
  return mutateNpy(data, size, maxSize, seed);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  StringRef file = llvm::toStringRef(ArrayRef(data, size));
  readTensors(file);
  return file.starts_with(kNpyMagic) ? 0 : kIgnoreInput;
}
