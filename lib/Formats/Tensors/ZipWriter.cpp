//===- ZipWriter.cpp - Writing ZIP archives -------------------------------===//
//
// libzip cannot do this job: it goes back to each member's header once it has
// written the data, so its output cannot be a pipe.
//
//===----------------------------------------------------------------------===//

#include "Formats/Tensors/TensorFile.h"

#include "llvm/Support/EndianStream.h"

#include <zlib.h>

namespace mlir::qgraph {

using llvm::support::endian::Writer;

static constexpr StringLiteral kDirectoryHeader = "PK\1\2", kEnd64 = "PK\6\6",
                               kEnd64Locator = "PK\6\7";
static constexpr uint16_t kVersion64 = 45, kExtraField64 = 1, kStored = 0;
/// A 32-bit field with this value is in the ZIP64 extra field instead.
static constexpr uint32_t kInExtraField = 0xffffffff;

namespace {
struct ZipEntry {
  StringRef name;
  uint64_t headerOffset;
  uint64_t size = 0;
  uint32_t crc = 0;
};
} // namespace

/// The part that local and directory headers share. Sizes always go in a ZIP64
/// field, so that small and huge archives take the same path.
static void writeCommonFields(Writer &out, const ZipEntry &entry,
                              ArrayRef<uint64_t> values64) {
  constexpr uint16_t kUtf8Names = 1 << 11;
  // 1 January 1980, so that equal results give equal files.
  constexpr uint16_t kTime = 0, kDate = 0x21;
  out.write<uint16_t>({kVersion64, kUtf8Names, kStored, kTime, kDate});
  out.write<uint32_t>({entry.crc, kInExtraField, kInExtraField});
  out.write<uint16_t>(entry.name.size());
  out.write<uint16_t>(4 + 8 * values64.size());
}

static void writeNameAndExtra(Writer &out, const ZipEntry &entry,
                              ArrayRef<uint64_t> values64) {
  out.OS << entry.name;
  out.write<uint16_t>(kExtraField64);
  out.write<uint16_t>(8 * values64.size());
  out.write(values64);
}

static void writeLocalHeader(Writer &out, const ZipEntry &entry) {
  uint64_t values64[] = {entry.size, entry.size};
  out.OS << kZipLocalHeader;
  writeCommonFields(out, entry, values64);
  writeNameAndExtra(out, entry, values64);
}

static void writeDirectoryHeader(Writer &out, const ZipEntry &entry) {
  uint64_t values64[] = {entry.size, entry.size, entry.headerOffset};
  out.OS << kDirectoryHeader;
  out.write(kVersion64);
  writeCommonFields(out, entry, values64);
  out.OS.write_zeros(10); // Comment length, disk and attributes.
  out.write(kInExtraField);
  writeNameAndExtra(out, entry, values64);
}

static void writeEnd(Writer &out, uint64_t numEntries, uint64_t directoryBegin,
                     uint64_t directoryEnd) {
  out.OS << kEnd64;
  out.write<uint64_t>(44); // The bytes left in this record.
  out.write<uint16_t>({kVersion64, kVersion64});
  out.OS.write_zeros(8); // Disks.
  out.write<uint64_t>(
      {numEntries, numEntries, directoryEnd - directoryBegin, directoryBegin});

  out.OS << kEnd64Locator;
  out.write<uint32_t>(0); // This disk.
  out.write(directoryEnd);
  out.write<uint32_t>(1); // The number of disks.

  out.OS << kZipEnd;
  out.write<uint16_t>({0, 0, UINT16_MAX, UINT16_MAX});
  out.write<uint32_t>({kInExtraField, kInExtraField});
  out.write<uint16_t>(0); // Comment length.
}

llvm::Error writeZip(raw_ostream &os,
                     ArrayRef<std::pair<std::string, ByteProducer>> members) {
  Writer out(os, llvm::endianness::little);
  uint64_t start = os.tell();
  std::vector<ZipEntry> entries;
  for (const auto &[name, produce] : members) {
    if (name.size() > UINT16_MAX)
      return llvm::createStringError("name " + quote(name) +
                                     " is too long for an archive");
    ZipEntry &entry = entries.emplace_back(ZipEntry{name, os.tell() - start});
    if (llvm::Error error = produce([&](StringRef piece) {
          // A null pointer would reset the CRC.
          if (!piece.empty())
            entry.crc = crc32_z(entry.crc, piece.bytes_begin(), piece.size());
          entry.size += piece.size();
        }))
      return error;
    writeLocalHeader(out, entry);
    if (llvm::Error error = produce([&](StringRef piece) { os << piece; }))
      return error;
  }

  uint64_t directoryBegin = os.tell() - start;
  for (const ZipEntry &entry : entries)
    writeDirectoryHeader(out, entry);
  writeEnd(out, entries.size(), directoryBegin, os.tell() - start);
  return llvm::Error::success();
}

} // namespace mlir::qgraph
