//===- Zip.h - The ZIP archives that hold .npz files ------------*- C++ -*-===//

#ifndef QGRAPH_LIB_FORMATS_TENSORS_ZIP_H
#define QGRAPH_LIB_FORMATS_TENSORS_ZIP_H

#include "Formats/Tensors/ByteSource.h"

#include <vector>

namespace mlir::qgraph {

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

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_FORMATS_TENSORS_ZIP_H
