//===- ByteSource.h - Bytes that are read piece by piece --------*- C++ -*-===//

#ifndef QGRAPH_LIB_FORMATS_TENSORS_BYTESOURCE_H
#define QGRAPH_LIB_FORMATS_TENSORS_BYTESOURCE_H

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/Error.h"

#include <functional>
#include <memory>

namespace mlir::qgraph {

/// A file or a member of an archive. Nothing is mapped, so reading it all does
/// not grow the resident set.
class ByteSource {
public:
  virtual ~ByteSource() = default;

  /// Opens a regular file.
  static llvm::Expected<std::shared_ptr<ByteSource>> open(StringRef path);

  uint64_t size() const { return numBytes; }

  /// Fails unless the source holds `count` bytes at `offset`.
  llvm::Error checkRange(uint64_t offset, uint64_t count) const;

  /// Fills all of `buffer`. Rising offsets are the fast case.
  llvm::Error read(uint64_t offset, MutableArrayRef<char> buffer);
  /// Allocates `count` bytes, so the caller must bound it.
  llvm::Expected<std::string> readString(uint64_t offset, uint64_t count);

protected:
  explicit ByteSource(uint64_t numBytes) : numBytes(numBytes) {}

private:
  /// The range is in bounds and not empty.
  virtual llvm::Error readChecked(uint64_t offset,
                                  MutableArrayRef<char> buffer) = 0;

  uint64_t numBytes;
};

/// Passes bytes to a consumer, piece by piece. May be called more than once.
using ByteProducer = std::function<llvm::Error(function_ref<void(StringRef)>)>;

/// Puts `context` and a colon before the message of a failure.
llvm::Error addContext(const Twine &context, llvm::Error error);
template <typename T>
llvm::Expected<T> addContext(const Twine &context, llvm::Expected<T> result) {
  if (!result)
    return addContext(context, result.takeError());
  return result;
}

/// All of `text`, with '?' for each byte that a terminal should not get. Unlike
/// `quote`, it suits a name that the user is told to pass to an option.
std::string makePrintable(StringRef text);

/// Text from a file, made safe for a message: quoted, escaped and short.
std::string quote(StringRef text);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_FORMATS_TENSORS_BYTESOURCE_H
