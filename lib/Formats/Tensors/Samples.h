//===- Samples.h - Inputs of a model, read from files -----------*- C++ -*-===//

#ifndef QGRAPH_LIB_FORMATS_TENSORS_SAMPLES_H
#define QGRAPH_LIB_FORMATS_TENSORS_SAMPLES_H

#include "Formats/Tensors/Tensor.h"
#include "llvm/Support/Error.h"

#include <vector>

namespace mlir::qgraph {

class SampleFile;

/// The inputs of one run, in the order and the element types of the arguments.
struct Sample {
  llvm::SmallVector<HostTensor> tensors;
  /// For messages: "sample 3 of 'x.npz'".
  std::string description;
  /// Whether its file counts samples along an extra leading dimension.
  bool isStacked = false;
};

/// Streams samples from a .npy, .npz or .safetensors file, or a folder of them.
/// docs/reference/tools.md says how arrays are matched to arguments and cut
/// into samples. An overwritten argument that a file lacks is zeros, shared by
/// all samples.
class SampleReader {
public:
  /// Checks every header and shape; values are checked as they are read. With
  /// `splitDynamicBatch`, a dynamic leading dimension that all arguments share
  /// is read one row at a time.
  static llvm::Expected<std::unique_ptr<SampleReader>>
  open(llvm::StringRef path, llvm::ArrayRef<TensorSignature> arguments,
       bool splitDynamicBatch = false);
  ~SampleReader();

  /// At least 1.
  size_t size() const { return parts.back().end; }

  /// Any order works, but archives are only fast in rising order.
  llvm::Expected<Sample> read(size_t index);

private:
  /// A file, or a folder with one .npy file for each argument.
  struct Part {
    std::string path;
    /// The index after that of its last sample.
    size_t end = 0;
  };

  SampleReader(llvm::ArrayRef<TensorSignature> arguments,
               bool splitDynamicBatch);
  llvm::Error openPart(const Part &part);

  std::vector<TensorSignature> arguments;
  /// For each argument, its zeros once a file has lacked it.
  std::vector<HostTensor> zeros;
  bool splitDynamicBatch;
  std::vector<Part> parts;
  /// Only one part is open at a time.
  std::unique_ptr<SampleFile> file;
  const Part *openedPart = nullptr;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_FORMATS_TENSORS_SAMPLES_H
