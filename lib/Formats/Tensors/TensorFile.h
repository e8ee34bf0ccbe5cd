//===- TensorFile.h - Tensor files of any format ----------------*- C++ -*-===//

#ifndef QGRAPH_LIB_FORMATS_TENSORS_TENSORFILE_H
#define QGRAPH_LIB_FORMATS_TENSORS_TENSORFILE_H

#include "Formats/Tensors/StoredArray.h"
#include "llvm/ADT/StringMap.h"

#include <optional>
#include <vector>

namespace mlir::qgraph {

enum class TensorFormat { Npy, Npz, Safetensors };

/// The format that the extension of `path` names, in either case.
std::optional<TensorFormat> getFormatOfPath(StringRef path);
inline bool isTensorFile(StringRef path) {
  return getFormatOfPath(path).has_value();
}

/// The paths in a folder that are not hidden, in name order.
llvm::Expected<std::vector<std::string>> listFolder(StringRef folder);
std::string joinPath(StringRef folder, StringRef name);

/// Lists a file's arrays. Its contents decide the format, not its name.
/// `metadata` receives the `__metadata__` of a .safetensors file.
llvm::Expected<std::vector<ArrayEntry>>
listArrays(StringRef path, llvm::StringMap<std::string> *metadata = nullptr);

/// Names must be distinct, and `TensorFormat::Npy` takes exactly one array.
llvm::Error writeArrays(raw_ostream &os, TensorFormat format,
                        ArrayRef<ArrayContents> arrays);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_FORMATS_TENSORS_TENSORFILE_H
