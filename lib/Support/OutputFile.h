//===- OutputFile.h - All-or-nothing output --------------------*- C++ -*-===//

#ifndef QGRAPH_LIB_SUPPORT_OUTPUTFILE_H
#define QGRAPH_LIB_SUPPORT_OUTPUTFILE_H

#include "mlir/Support/LLVM.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/raw_ostream.h"

namespace mlir::qgraph {

/// Writes to a temporary file, which `commit` renames over the destination.
/// Destruction or a signal before that removes it. A symbolic link is followed,
/// and permissions are kept. What cannot be replaced (`-` for stdout, a device,
/// a pipe) is written in place.
class OutputFile {
public:
  static llvm::Expected<std::unique_ptr<OutputFile>> open(StringRef path);
  OutputFile(const OutputFile &) = delete;
  OutputFile &operator=(const OutputFile &) = delete;
  ~OutputFile();

  /// Valid until `close` or `commit`.
  raw_ostream &os() { return stream ? *stream : llvm::outs(); }

  /// Ends writing, and reports any write that failed.
  llvm::Error close();
  /// Closes the file if it is open, and puts it in place.
  llvm::Error commit();

private:
  explicit OutputFile(StringRef path) : path(path) {}
  std::error_code openStream();
  std::error_code openTemporary();

  std::string path;
  /// `path` with symbolic links resolved.
  std::string destination;
  /// Empty when writing in place, and after `commit`.
  std::string temporary;
  /// Null for stdout, and after `close`.
  std::unique_ptr<llvm::raw_fd_ostream> stream;
  std::error_code writeError;
};

/// A hidden file name that no other process picks.
std::string getTemporaryName();
bool isTemporaryName(StringRef name);

/// The absolute path, without links, of what may not exist yet.
std::string resolveOutputPath(StringRef path);

/// Success if `code` is.
llvm::Error makeWriteError(StringRef path, std::error_code code);

/// Writes in place, for a file in a temporary folder. Errors name no path.
llvm::Error writeNewFile(StringRef path,
                         function_ref<llvm::Error(raw_ostream &)> write);

/// Flushes stdout, and reports any write to it that failed.
llvm::Error flushStandardOutput();

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_SUPPORT_OUTPUTFILE_H
