//===- CompressedWriter.h - Writing compressed-tensors ----------*- C++ -*-===//

#ifndef QGRAPH_LIB_FORMATS_CHECKPOINTS_COMPRESSEDWRITER_H
#define QGRAPH_LIB_FORMATS_CHECKPOINTS_COMPRESSEDWRITER_H

#include "Formats/Checkpoints/CompressedScheme.h"

#include <set>

namespace mlir::qgraph {

/// Gives the same matrix each time.
using MatrixReader = std::function<llvm::Expected<PackedMatrix>()>;

/// Collects what a checkpoint will hold. Values are read again as they are
/// written, so memory holds one matrix at a time.
class CompressedWriter {
public:
  /// A quantized layer. Its `groupSize` is the one in the file, which divides
  /// the size of each of the matrix's groups.
  struct Module : CompressedScheme {
    std::vector<std::string> names;
    MatrixReader read;
    int64_t rows = 0, columns = 0;
    qrt_dtype scaleType = QRT_F32;
    /// The matrix's largest group.
    int64_t largestGroup = 0;
  };

  /// `names` are those of the module: first the one for its tensors, then any
  /// others that a loader may know it by. Fails if the format cannot hold it.
  /// The matrix also says how the layer's input is quantized.
  llvm::Error addQuantized(ArrayRef<std::string> names, MatrixReader read);
  /// A tensor of floats with the values of a matrix.
  void addDequantized(StringRef name, qrt_dtype dtype, ArrayRef<int64_t> shape,
                      MatrixReader read);
  /// `tensor` must outlive the writer.
  llvm::Error addCopy(StringRef name, const CheckpointTensor &tensor);
  /// Keeps loaders from quantizing a module. A dense weight does so by itself.
  void ignore(StringRef module) { ignored.insert(module.str()); }

  ArrayRef<Module> getModules() const { return modules; }

  /// Comes after the last addition, and before the rest.
  void finish();
  /// The value of `quantization_config`.
  llvm::json::Object getConfig() const;
  /// Writes a safetensors file.
  llvm::Error write(raw_ostream &os,
                    llvm::StringMap<std::string> metadata) const;

private:
  void addDense(ArrayContents array);

  std::vector<Module> modules;
  std::vector<ArrayContents> dense;
  std::set<std::string> ignored;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_FORMATS_CHECKPOINTS_COMPRESSEDWRITER_H
