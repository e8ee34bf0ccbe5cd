//===- TensorFile.h - Tensor files of any format ----------------*- C++ -*-===//

#ifndef QGRAPH_LIB_FORMATS_TENSORS_TENSORFILE_H
#define QGRAPH_LIB_FORMATS_TENSORS_TENSORFILE_H

#include "Formats/Tensors/ByteSource.h"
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

/// An archive starts with the first of these, or with the second if it is
/// empty.
constexpr llvm::StringLiteral kZipLocalHeader = "PK\3\4", kZipEnd = "PK\5\6";

struct ZipMember {
  std::string name;
  /// The member is inflated as it is read, so a read before the previous one
  /// starts over. The read that reaches its end checks the CRC.
  std::function<llvm::Expected<std::shared_ptr<ByteSource>>()> open;
};

/// The members share their archive, so one thread reads them at a time.
llvm::Expected<std::vector<ZipMember>>
listZipMembers(std::shared_ptr<ByteSource> file);

/// Writes an uncompressed ZIP64 archive without seeking.
llvm::Error writeZip(raw_ostream &os,
                     ArrayRef<std::pair<std::string, ByteProducer>> members);

constexpr llvm::StringLiteral kNpyMagic = "\x93NUMPY";

/// Reads the header of versions 1 to 3. The data may still be truncated.
llvm::Expected<StoredArray> openNpy(const std::shared_ptr<ByteSource> &source);

/// A whole .npy file. NumPy has no bf16, so that becomes f32.
ByteProducer encodeNpy(const ArrayContents &array);

/// In name order, with numbers compared by value: the usual writers sort by
/// type, so the order in the file is not the user's.
llvm::Expected<std::vector<ArrayEntry>>
listSafetensors(const std::shared_ptr<ByteSource> &source,
                llvm::StringMap<std::string> *metadata);

llvm::Error writeSafetensors(raw_ostream &os, ArrayRef<ArrayContents> arrays,
                             const llvm::StringMap<std::string> &metadata = {});

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_FORMATS_TENSORS_TENSORFILE_H
