//===- SampleFile.h - The samples of one tensor file ------------*- C++ -*-===//

#ifndef QGRAPH_LIB_FORMATS_TENSORS_SAMPLEFILE_H
#define QGRAPH_LIB_FORMATS_TENSORS_SAMPLEFILE_H

#include "Formats/Tensors/Samples.h"
#include "Formats/Tensors/StoredArray.h"

namespace mlir::qgraph {

/// Whether zeros can stand for the argument, as for an empty cache.
bool mayBeLeftOut(const TensorSignature &argument);

/// One array for each argument of a model, cut into samples.
class SampleFile {
public:
  /// Matches `entries` to `arguments` and checks their shapes. `path` is only
  /// for messages.
  static llvm::Expected<SampleFile> open(StringRef path,
                                         ArrayRef<ArrayEntry> entries,
                                         ArrayRef<TensorSignature> arguments,
                                         bool splitDynamicBatch);

  /// At least 1.
  int64_t size() const { return numSamples; }
  /// The tensor of an argument that is left out has the type QRT_NONE.
  llvm::Expected<Sample> read(int64_t index);

private:
  struct Binding {
    TensorSignature argument;
    size_t position;
    /// "argument 'x'", with the name of the array if that differs.
    std::string label;
    StoredArray array;
    int64_t rowsPerSample = 1;

    /// Whether the array has one more dimension than the argument.
    bool isStacked() const {
      return array.getLayout().shape.size() > argument.shape.size();
    }
    /// Sets `rowsPerSample` and returns the number of samples.
    llvm::Expected<int64_t> cut(bool splitDynamicBatch);
  };

  std::string describe(int64_t index) const;
  bool hasCommonDynamicBatch() const;
  llvm::Error cut(bool splitDynamicBatch);
  llvm::Error checkForMisnamed(ArrayRef<ArrayEntry> entries,
                               ArrayRef<TensorSignature> arguments,
                               ArrayRef<const ArrayEntry *> matches) const;

  std::string path;
  size_t numArguments = 0;
  std::vector<Binding> bindings;
  int64_t numSamples = 1;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_FORMATS_TENSORS_SAMPLEFILE_H
