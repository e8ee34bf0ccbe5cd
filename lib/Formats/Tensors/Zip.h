//===- Zip.h - The ZIP archives that hold .npz files ------------*- C++ -*-===//

#ifndef QGRAPH_LIB_FORMATS_TENSORS_ZIP_H
#define QGRAPH_LIB_FORMATS_TENSORS_ZIP_H

#include "Formats/Tensors/ByteSource.h"

#include <vector>

namespace mlir::qgraph {

namespace zip {
constexpr llvm::StringLiteral kLocalHeader = "PK\3\4";
constexpr llvm::StringLiteral kDirectoryHeader = "PK\1\2";
constexpr llvm::StringLiteral kEnd = "PK\5\6";
constexpr llvm::StringLiteral kEnd64 = "PK\6\6";
constexpr llvm::StringLiteral kEnd64Locator = "PK\6\7";
/// A 32-bit field with this value is in the ZIP64 extra field instead.
constexpr uint32_t kInExtraField = 0xffffffff;
constexpr uint16_t kExtraField64 = 1;
constexpr uint16_t kStored = 0;
constexpr uint16_t kDeflated = 8;
} // namespace zip

/// A record of an archive's central directory.
struct ZipEntry {
  std::string name;
  uint16_t flags = 0;
  uint16_t method = zip::kStored;
  uint32_t crc = 0;
  uint64_t compressedSize = 0;
  uint64_t size = 0;
  uint64_t headerOffset = 0;
};

llvm::Expected<std::vector<ZipEntry>> listZipEntries(ByteSource &archive);

/// The member is inflated as it is read, so a read before the previous one
/// starts over. The read that reaches its end checks the CRC.
llvm::Expected<std::shared_ptr<ByteSource>>
openZipEntry(const std::shared_ptr<ByteSource> &archive, const ZipEntry &entry);

/// Writes an uncompressed ZIP64 archive without seeking.
llvm::Error writeZip(raw_ostream &os,
                     ArrayRef<std::pair<std::string, ByteProducer>> members);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_FORMATS_TENSORS_ZIP_H
