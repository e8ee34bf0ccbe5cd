//===- ZipReader.cpp - Reading ZIP archives -------------------------------===//

#include "Formats/Tensors/Zip.h"

#include "llvm/Support/DataExtractor.h"
#include "llvm/Support/Endian.h"

#include <zlib.h>

namespace mlir::qgraph {

namespace endian = llvm::support::endian;
using llvm::DataExtractor;

static constexpr uint64_t kMaxDirectoryBytes = 64 << 20;
static constexpr uint64_t kChunkBytes = 64 << 10;
/// No deflate stream expands by more.
static constexpr uint64_t kMaxExpansion = 1032;

static llvm::Error makeCorruptError(const Twine &detail) {
  return llvm::createStringError("archive is corrupt: " + detail);
}

/// Finds the central directory through the records that end the archive.
static llvm::Expected<std::string> readDirectory(ByteSource &archive) {
  constexpr size_t kEndBytes = 22, kLocatorBytes = 20, kEnd64Bytes = 56;
  uint64_t tailBytes = std::min<uint64_t>(
      archive.size(), kLocatorBytes + kEndBytes + UINT16_MAX);
  llvm::Expected<std::string> tail =
      archive.readString(archive.size() - tailBytes, tailBytes);
  if (!tail)
    return tail.takeError();
  size_t end = tailBytes < kEndBytes
                   ? StringRef::npos
                   : tail->rfind(zip::kEnd, tailBytes - kEndBytes);
  if (end == StringRef::npos)
    return llvm::createStringError(
        "file is truncated: the archive's directory is missing");
  uint64_t size = endian::read32le(&(*tail)[end + 12]);
  uint64_t offset = endian::read32le(&(*tail)[end + 16]);

  if (end >= kLocatorBytes && StringRef(*tail)
                                  .substr(end - kLocatorBytes)
                                  .starts_with(zip::kEnd64Locator)) {
    llvm::Expected<std::string> record = archive.readString(
        endian::read64le(&(*tail)[end - kLocatorBytes + 8]), kEnd64Bytes);
    if (!record)
      return record.takeError();
    if (!StringRef(*record).starts_with(zip::kEnd64))
      return makeCorruptError("bad ZIP64 record");
    size = endian::read64le(&(*record)[40]);
    offset = endian::read64le(&(*record)[48]);
  }
  if (size > kMaxDirectoryBytes)
    return llvm::createStringError(
        "archive's directory is past the limit of 64 MiB");
  return archive.readString(offset, size);
}

static void applyExtraFields(StringRef fields, ZipEntry &entry) {
  while (fields.size() >= 4) {
    uint16_t length = endian::read16le(fields.data() + 2);
    if (endian::read16le(fields.data()) == zip::kExtraField64) {
      DataExtractor values(fields.substr(4, length), /*IsLittleEndian=*/true,
                           8);
      uint64_t offset = 0;
      for (uint64_t *value :
           {&entry.size, &entry.compressedSize, &entry.headerOffset})
        if (*value == zip::kInExtraField)
          *value = values.getU64(&offset);
    }
    fields = fields.substr(4 + length);
  }
}

llvm::Expected<std::vector<ZipEntry>> listZipEntries(ByteSource &archive) {
  llvm::Expected<std::string> directory = readDirectory(archive);
  if (!directory)
    return directory.takeError();
  DataExtractor data(*directory, /*IsLittleEndian=*/true, 8);
  DataExtractor::Cursor cursor(0);
  std::vector<ZipEntry> entries;
  while (cursor && !data.eof(cursor) &&
         data.getBytes(cursor, 4) == zip::kDirectoryHeader) {
    ZipEntry &entry = entries.emplace_back();
    data.skip(cursor, 4); // Versions.
    entry.flags = data.getU16(cursor);
    entry.method = data.getU16(cursor);
    data.skip(cursor, 4); // Time and date.
    entry.crc = data.getU32(cursor);
    entry.compressedSize = data.getU32(cursor);
    entry.size = data.getU32(cursor);
    uint16_t nameBytes = data.getU16(cursor);
    uint16_t extraBytes = data.getU16(cursor);
    uint16_t commentBytes = data.getU16(cursor);
    data.skip(cursor, 8); // Disk and attributes.
    entry.headerOffset = data.getU32(cursor);
    entry.name = data.getBytes(cursor, nameBytes);
    applyExtraFields(data.getBytes(cursor, extraBytes), entry);
    data.skip(cursor, commentBytes);
  }
  if (llvm::errorToBool(cursor.takeError()) || !data.eof(cursor))
    return makeCorruptError("bad directory");
  return entries;
}

namespace {
class MemberSource : public ByteSource {
public:
  MemberSource(std::shared_ptr<ByteSource> archive, const ZipEntry &entry,
               uint64_t dataOffset)
      : ByteSource(entry.size), archive(std::move(archive)), entry(entry),
        dataOffset(dataOffset) {}
  MemberSource(const MemberSource &) = delete;
  MemberSource &operator=(const MemberSource &) = delete;
  ~MemberSource() override { inflateEnd(&stream); }

private:
  llvm::Error readChecked(uint64_t offset,
                          MutableArrayRef<char> buffer) override {
    if (offset < position)
      if (llvm::Error error = rewind())
        return error;
    // Skipped bytes are read too, since the CRC covers them.
    while (position < offset) {
      skipped.resize_for_overwrite(std::min(kChunkBytes, offset - position));
      if (llvm::Error error = readNext(skipped))
        return error;
    }
    for (size_t done = 0; done < buffer.size(); done += kChunkBytes)
      if (llvm::Error error =
              readNext(buffer.drop_front(done).take_front(kChunkBytes)))
        return error;
    if (position == size() && crc != entry.crc)
      return makeCorruptError("CRC mismatch in " + quote(entry.name));
    return llvm::Error::success();
  }

  llvm::Error rewind() {
    inflateEnd(&stream);
    stream = {};
    if (entry.method == zip::kDeflated &&
        inflateInit2(&stream, -MAX_WBITS) != Z_OK)
      return llvm::createStringError("cannot start zlib");
    position = consumed = crc = 0;
    return llvm::Error::success();
  }

  llvm::Error readNext(MutableArrayRef<char> buffer) {
    if (llvm::Error error =
            entry.method == zip::kDeflated
                ? inflateNext(buffer)
                : archive->read(dataOffset + position, buffer)) {
      position = kNowhere;
      return error;
    }
    crc = crc32_z(crc, reinterpret_cast<const Bytef *>(buffer.data()),
                  buffer.size());
    position += buffer.size();
    return llvm::Error::success();
  }

  llvm::Error inflateNext(MutableArrayRef<char> buffer) {
    stream.next_out = reinterpret_cast<Bytef *>(buffer.data());
    stream.avail_out = buffer.size();
    while (stream.avail_out > 0) {
      if (stream.avail_in == 0) {
        compressed.resize_for_overwrite(
            std::min(kChunkBytes, entry.compressedSize - consumed));
        if (llvm::Error error =
                archive->read(dataOffset + consumed, compressed))
          return error;
        consumed += compressed.size();
        stream.next_in = reinterpret_cast<Bytef *>(compressed.data());
        stream.avail_in = compressed.size();
      }
      int status = inflate(&stream, Z_NO_FLUSH);
      if (status != Z_OK && (status != Z_STREAM_END || stream.avail_out > 0))
        return makeCorruptError("cannot inflate " + quote(entry.name));
    }
    return llvm::Error::success();
  }

  /// A position that makes the next read start over.
  static constexpr uint64_t kNowhere = UINT64_MAX;

  std::shared_ptr<ByteSource> archive;
  ZipEntry entry;
  uint64_t dataOffset;
  z_stream stream = {};
  SmallVector<char, 0> compressed;
  SmallVector<char, 0> skipped;
  uint64_t position = kNowhere;
  /// How many compressed bytes have been read.
  uint64_t consumed = 0;
  uint32_t crc = 0;
};
} // namespace

llvm::Expected<std::shared_ptr<ByteSource>>
openZipEntry(const std::shared_ptr<ByteSource> &archive,
             const ZipEntry &entry) {
  constexpr uint64_t kHeaderBytes = 30;
  constexpr uint16_t kEncrypted = 1;
  if (entry.flags & kEncrypted)
    return llvm::createStringError("encrypted archives are not supported");
  if (entry.method != zip::kStored && entry.method != zip::kDeflated)
    return llvm::createStringError(
        "expected a stored or deflated member, but got compression method " +
        Twine(entry.method));
  if (entry.method == zip::kStored
          ? entry.size != entry.compressedSize
          : entry.size / kMaxExpansion > entry.compressedSize)
    return makeCorruptError("bad size of " + quote(entry.name));

  llvm::Expected<std::string> header =
      archive->readString(entry.headerOffset, kHeaderBytes);
  if (!header)
    return header.takeError();
  if (!StringRef(*header).starts_with(zip::kLocalHeader))
    return makeCorruptError("bad header of " + quote(entry.name));
  // The name and the extra fields come between the header and the data.
  uint64_t dataOffset = entry.headerOffset + kHeaderBytes +
                        endian::read16le(&(*header)[26]) +
                        endian::read16le(&(*header)[28]);
  if (llvm::Error error = archive->checkRange(dataOffset, entry.compressedSize))
    return error;
  return std::make_shared<MemberSource>(archive, entry, dataOffset);
}

} // namespace mlir::qgraph
