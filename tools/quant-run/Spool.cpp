//===- Spool.cpp - Bytes that wait to be written --------------------------===//

#include "Spool.h"

#include "llvm/ADT/SmallString.h"
#include "llvm/Support/FileSystem.h"

namespace mlir::qgraph {

namespace fs = llvm::sys::fs;

static constexpr size_t kBufferBytes = 1 << 20;

std::error_code Spool::spill(StringRef bytes) {
  if (!file) {
    SmallString<128> path;
    if (std::error_code code =
            fs::createTemporaryFile("quant-run", "tmp", descriptor, path))
      return code;
    file = std::make_unique<llvm::raw_fd_ostream>(
        descriptor, /*shouldClose=*/true, /*unbuffered=*/true);
    if (std::error_code code = fs::remove(path))
      return code;
  }
  *file << pending << bytes;
  pending.clear();
  std::error_code code = file->error();
  file->clear_error();
  return code;
}

llvm::Error Spool::append(StringRef bytes) {
  if (pending.size() + bytes.size() <= kBufferBytes)
    pending += bytes;
  else if (std::error_code code = spill(bytes))
    return llvm::createStringError(
        "cannot write results to a temporary file: " + code.message() +
        "; TMPDIR chooses its folder");
  return llvm::Error::success();
}

llvm::Error Spool::replay(function_ref<void(StringRef)> consume) const {
  uint64_t size = file ? file->tell() : 0;
  std::string buffer;
  for (uint64_t offset = 0; offset < size; offset += buffer.size()) {
    buffer.resize(std::min<uint64_t>(kBufferBytes, size - offset));
    llvm::Expected<size_t> count =
        fs::readNativeFileSlice(fs::convertFDToNativeFile(descriptor),
                                {buffer.data(), buffer.size()}, offset);
    if (!count)
      return count.takeError();
    if (*count != buffer.size())
      return llvm::createStringError(
          "cannot read results back from a temporary file");
    consume(buffer);
  }
  consume(pending);
  return llvm::Error::success();
}

} // namespace mlir::qgraph
