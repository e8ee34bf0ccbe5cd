//===- SafetensorsFuzzer.cpp - Fuzzing the safetensors reader -------------===//

#include "Tensors.h"

using namespace mlir::qgraph;

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size,
                                          size_t maxSize, unsigned seed) {
  return mutateSafetensors(data, size, maxSize, seed);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  llvm::StringRef file = llvm::toStringRef(llvm::ArrayRef(data, size));
  readTensors(file);
  return file.substr(sizeof(uint64_t)).starts_with("{") ? 0 : kIgnoreInput;
}
