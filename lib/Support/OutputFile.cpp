//===- OutputFile.cpp - A file that is replaced whole or not at all -------===//

#include "Support/OutputFile.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Signals.h"

#include <filesystem>

namespace mlir::qgraph {

namespace fs = llvm::sys::fs;

/// LLVM ends the process if a stream is destroyed with its error still set.
static std::error_code takeError(llvm::raw_fd_ostream &stream) {
  std::error_code code = stream.error();
  stream.clear_error();
  return code;
}

/// Whether `path` stands for an open descriptor, as /dev/stdout does.
static bool isDescriptor(StringRef path) {
  return path.starts_with("/dev/fd/") ||
         (path.starts_with("/proc/") && path.contains("/fd/"));
}

/// Unlike real_path, also works when the last link's target does not exist.
static std::string followLinks(std::filesystem::path path) {
  constexpr int kMaxLinks = 40;
  for (int i = 0; i < kMaxLinks && !isDescriptor(path.native()); ++i) {
    std::error_code notALink;
    std::filesystem::path target =
        std::filesystem::read_symlink(path, notALink);
    if (notALink)
      break;
    path = path.parent_path() / target;
  }
  return path;
}

std::string resolveOutputPath(StringRef path) {
  std::error_code code;
  std::filesystem::path whole =
      std::filesystem::absolute(followLinks(path.str()), code);
  std::filesystem::path resolved =
      std::filesystem::weakly_canonical(whole, code);
  if (code)
    return whole;
  // Dropping a folder that does not exist may have brought links to light.
  resolved = std::filesystem::weakly_canonical(resolved, code);
  return resolved.has_filename() ? resolved : resolved.parent_path();
}

llvm::Error makeWriteError(StringRef path, std::error_code code) {
  if (!code)
    return llvm::Error::success();
  return llvm::createStringError("cannot write '" + path +
                                 "': " + code.message());
}

std::string getTemporaryName() {
  return ".qgraph-" + std::to_string(llvm::sys::Process::getProcessId()) + "-" +
         llvm::utohexstr(llvm::sys::Process::GetRandomNumber()) + ".tmp";
}

bool isTemporaryName(StringRef name) {
  return name.starts_with(".qgraph-") && name.ends_with(".tmp");
}

llvm::Error writeNewFile(StringRef path,
                         function_ref<llvm::Error(raw_ostream &)> write) {
  int descriptor = -1;
  if (std::error_code code = fs::openFileForWrite(path, descriptor))
    return llvm::errorCodeToError(code);
  llvm::raw_fd_ostream os(descriptor, /*shouldClose=*/true);
  llvm::Error error = write(os);
  os.close();
  std::error_code code = takeError(os);
  return error ? std::move(error) : llvm::errorCodeToError(code);
}

std::error_code OutputFile::openTemporary() {
  // fs::createUniqueFile would also replace each '%' in the folder's name.
  std::string name =
      std::filesystem::path(destination).replace_filename(getTemporaryName());

  llvm::ErrorOr<fs::perms> permissions = fs::getPermissions(destination);
  int descriptor = -1;
  if (std::error_code code = fs::openFileForWrite(
          name, descriptor, fs::CD_CreateNew, fs::OF_None,
          permissions ? *permissions : fs::all_read | fs::all_write))
    return code;
  temporary = name;
  llvm::sys::RemoveFileOnSignal(temporary);
  stream =
      std::make_unique<llvm::raw_fd_ostream>(descriptor, /*shouldClose=*/true);
  // Restores what the umask took. File systems without permissions refuse.
  if (permissions)
    std::ignore = fs::setPermissions(descriptor, *permissions);
  return {};
}

std::error_code OutputFile::openStream() {
  destination = followLinks(path);
  fs::file_status status;
  std::error_code code = fs::status(path, status);
  if (code == std::errc::no_such_file_or_directory && !path.empty())
    return openTemporary();
  if (code)
    return code;
  if (fs::is_regular_file(status) && !isDescriptor(destination)) {
    code = fs::access(path, fs::AccessMode::Write);
    return code ? code : openTemporary();
  }
  stream = std::make_unique<llvm::raw_fd_ostream>(path, code, fs::OF_Append);
  if (code)
    stream.reset();
  return code;
}

llvm::Expected<std::unique_ptr<OutputFile>> OutputFile::open(StringRef path) {
  std::unique_ptr<OutputFile> file(new OutputFile(path));
  if (path != "-")
    if (llvm::Error error = makeWriteError(path, file->openStream()))
      return error;
  return file;
}

OutputFile::~OutputFile() {
  if (stream)
    llvm::consumeError(close());
  if (temporary.empty())
    return;
  std::ignore = fs::remove(temporary);
  llvm::sys::DontRemoveFileOnSignal(temporary);
}

llvm::Error OutputFile::close() {
  if (path == "-")
    return flushStandardOutput();
  if (stream) {
    stream->close();
    writeError = takeError(*stream);
    stream.reset();
  }
  return makeWriteError(path, writeError);
}

llvm::Error OutputFile::commit() {
  if (llvm::Error error = close())
    return error;
  if (temporary.empty())
    return llvm::Error::success();
  if (std::error_code code = fs::rename(temporary, destination))
    return makeWriteError(path, code);
  llvm::sys::DontRemoveFileOnSignal(temporary);
  temporary.clear();
  return llvm::Error::success();
}

llvm::Error flushStandardOutput() {
  llvm::outs().flush();
  if (std::error_code code = takeError(llvm::outs()))
    return llvm::createStringError("cannot write to standard output: " +
                                   code.message());
  return llvm::Error::success();
}

} // namespace mlir::qgraph
