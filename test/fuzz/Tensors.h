//===- Tensors.h - Reading a tensor file in every way -----------*- C++ -*-===//

#ifndef QGRAPH_TEST_FUZZ_TENSORS_H
#define QGRAPH_TEST_FUZZ_TENSORS_H

#include "Harness.h"

namespace mlir::qgraph {

/// Reads each array of a file whole, as weights are, and in rows, as samples
/// are. Returns the shapes and values of those that could be read.
std::string readTensors(llvm::StringRef file);

/// Mutates a .npy file, and mostly keeps the length of its header right.
size_t mutateNpy(uint8_t *data, size_t size, size_t maxSize, unsigned seed);

/// The same for a .safetensors file.
size_t mutateSafetensors(uint8_t *data, size_t size, size_t maxSize,
                         unsigned seed);

} // namespace mlir::qgraph

#endif // QGRAPH_TEST_FUZZ_TENSORS_H
