//===- ByteSource.cpp - Bytes that are read piece by piece ----------------===//

#include "Formats/Tensors/ByteSource.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/FileSystem.h"

namespace mlir::qgraph {

namespace fs = llvm::sys::fs;

namespace {
class FileSource : public ByteSource {
public:
  FileSource(fs::file_t file, uint64_t size) : ByteSource(size), file(file) {}
  FileSource(const FileSource &) = delete;
  FileSource &operator=(const FileSource &) = delete;
  // Closing a file that was only read loses nothing.
  ~FileSource() override { std::ignore = fs::closeFile(file); }

private:
  llvm::Error readChecked(uint64_t offset,
                          MutableArrayRef<char> buffer) override {
    while (!buffer.empty()) {
      llvm::Expected<size_t> count =
          fs::readNativeFileSlice(file, buffer, offset);
      if (!count)
        return count.takeError();
      if (*count == 0)
        return llvm::createStringError("file was truncated while being read");
      offset += *count;
      buffer = buffer.drop_front(*count);
    }
    return llvm::Error::success();
  }

  fs::file_t file;
};
} // namespace

llvm::Expected<std::shared_ptr<ByteSource>> ByteSource::open(StringRef path) {
  fs::file_status status;
  if (std::error_code error = fs::status(path, status))
    return llvm::errorCodeToError(error);
  if (!fs::is_regular_file(status))
    return llvm::createStringError("not a regular file");
  llvm::Expected<fs::file_t> file = fs::openNativeFileForRead(path);
  if (!file)
    return file.takeError();
  return std::make_shared<FileSource>(*file, status.getSize());
}

llvm::Error ByteSource::checkRange(uint64_t offset, uint64_t count) const {
  if (offset <= size() && count <= size() - offset)
    return llvm::Error::success();
  return llvm::createStringError("file is truncated: expected " + Twine(count) +
                                 " bytes at offset " + Twine(offset) +
                                 ", but it ends at " + Twine(size()));
}

llvm::Error ByteSource::read(uint64_t offset, MutableArrayRef<char> buffer) {
  if (llvm::Error error = checkRange(offset, buffer.size()))
    return error;
  return buffer.empty() ? llvm::Error::success() : readChecked(offset, buffer);
}

llvm::Expected<std::string> ByteSource::readString(uint64_t offset,
                                                   uint64_t count) {
  if (llvm::Error error = checkRange(offset, count))
    return error;
  std::string bytes(count, '\0');
  if (llvm::Error error = read(offset, {bytes.data(), bytes.size()}))
    return error;
  return bytes;
}

llvm::Error addContext(const Twine &context, llvm::Error error) {
  if (!error)
    return error;
  return llvm::createStringError(context + ": " + toString(std::move(error)));
}

std::string makePrintable(StringRef text) {
  const llvm::UTF8 *begin = text.bytes_begin();
  bool isUtf8 = llvm::isLegalUTF8String(&begin, text.bytes_end());
  std::string shown;
  for (char c : text)
    shown += llvm::isPrint(c) || (isUtf8 && !llvm::isASCII(c)) ? c : '?';
  return shown;
}

std::string quote(StringRef text) {
  constexpr size_t kMaxLength = 80;
  return "'" + makePrintable(text.take_front(kMaxLength)) +
         (text.size() > kMaxLength ? "...'" : "'");
}

} // namespace mlir::qgraph
