//===- ResultFolder.cpp - A file for each sample --------------------------===//

#include "ResultFolder.h"

#include "Formats/Tensors/TensorFile.h"
#include "Support/OutputFile.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Errno.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <array>
#include <atomic>
#include <charconv>
#include <csignal>
#include <fcntl.h>
#include <unistd.h>

namespace mlir::qgraph {

namespace fs = llvm::sys::fs;

static constexpr size_t kMinDigits = 4;
static constexpr std::array kFatalSignals = {
    SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXCPU, SIGABRT, SIGBUS, SIGSEGV};

/// What a signal handler needs. LLVM's RemoveFileOnSignal would take time in
/// proportion to all the files that it was ever given.
static struct {
  const char *stage = nullptr, *newFolder = nullptr;
  int descriptor = -1;
  /// The staged files are named by their numbers.
  std::atomic<size_t> count = 0;
  std::array<struct sigaction, kFatalSignals.size()> handlers = {};
} staged;

/// Safe in a signal handler.
static void removeStage() {
  for (size_t sample = staged.count; sample-- > 0;) {
    std::array<char, 24> name = {};
    std::to_chars(name.data(), &name.back(), sample);
    unlinkat(staged.descriptor, name.data(), 0);
  }
  rmdir(staged.stage);
  // This removes only an empty folder, as a failed run leaves.
  if (staged.newFolder)
    rmdir(staged.newFolder);
  for (size_t index = 0; index < kFatalSignals.size(); ++index)
    sigaction(kFatalSignals[index], &staged.handlers[index], nullptr);
}

static void removeStageOnSignals() {
  struct sigaction action = {};
  action.sa_handler = [](int signal) {
    removeStage();
    raise(signal);
  };
  action.sa_flags = SA_ONSTACK;
  for (size_t index = 0; index < kFatalSignals.size(); ++index)
    sigaction(kFatalSignals[index], &action, &staged.handlers[index]);
}

static std::string getResultPath(StringRef folder, size_t sample,
                                 size_t numDigits) {
  std::string number = std::to_string(sample);
  return joinPath(folder, "sample" +
                              std::string(numDigits - number.size(), '0') +
                              number + ".npz");
}

bool ResultFolder::isNamedBy(StringRef path) {
  return path.ends_with("/") || fs::is_directory(path);
}

std::vector<std::string> ResultFolder::listEarlierResults(StringRef path) {
  std::vector<std::string> files = llvm::expectedToOptional(listFolder(path))
                                       .value_or(std::vector<std::string>());
  llvm::erase_if(files, [&](StringRef file) {
    StringRef number = llvm::sys::path::filename(file);
    if (!number.consume_front("sample") || !number.consume_back(".npz") ||
        number.size() < kMinDigits || !llvm::all_of(number, llvm::isDigit) ||
        fs::is_directory(file))
      return true;
    // A longer number may be a date. A run that needs one starts from zeros.
    return number.size() > kMinDigits &&
           !fs::exists(getResultPath(path, 0, number.size()));
  });
  return files;
}

ResultFolder::ResultFolder(StringRef path, size_t numSamples)
    : path(path), stage(joinPath(path, getTemporaryName())),
      numDigits(std::max(kMinDigits, std::to_string(numSamples - 1).size())),
      isNew(!fs::exists(path)) {
  staged.stage = stage.c_str();
  staged.newFolder = isNew ? this->path.c_str() : nullptr;
  staged.count = 0;
  removeStageOnSignals();
}

ResultFolder::~ResultFolder() {
  removeStage();
  close(std::exchange(staged.descriptor, -1));
}

llvm::Expected<std::unique_ptr<ResultFolder>>
ResultFolder::open(StringRef path, size_t numSamples) {
  std::unique_ptr<ResultFolder> folder(new ResultFolder(path, numSamples));
  if (std::error_code code = fs::create_directory(path))
    return llvm::createStringError("cannot create '" + path +
                                   "': " + code.message());
  if (std::error_code code = fs::create_directory(
          folder->stage, /*IgnoreExisting=*/false, fs::owner_all))
    return makeWriteError(path, code);
  if (std::error_code code =
          fs::openFileForRead(folder->stage, staged.descriptor))
    return makeWriteError(path, code);
  return folder;
}

std::string ResultFolder::getPath(size_t sample) const {
  return getResultPath(path, sample, numDigits);
}

std::string ResultFolder::getStagedPath(size_t sample) const {
  return joinPath(stage, std::to_string(sample));
}

llvm::Error ResultFolder::add(function_ref<llvm::Error(raw_ostream &)> write) {
  size_t sample = staged.count++;
  std::string target = getPath(sample), file = getStagedPath(sample);
  fs::file_status old;
  bool replaces = !fs::status(target, old);
  if (replaces && fs::is_directory(old))
    return makeWriteError(target,
                          std::make_error_code(std::errc::is_a_directory));
  if (replaces)
    if (std::error_code code = fs::access(target, fs::AccessMode::Write))
      return makeWriteError(target, code);
  if (llvm::Error error = writeNewFile(file, write))
    return llvm::createStringError("cannot write '" + target +
                                   "': " + toString(std::move(error)));
  // File systems without permissions refuse.
  if (replaces)
    std::ignore = fs::setPermissions(file, old.permissions());
  return llvm::Error::success();
}

llvm::Error ResultFolder::commit() {
  std::vector<std::string> earlier = listEarlierResults(path), written;
  for (size_t sample = 0; sample < staged.count; ++sample)
    if (std::error_code code = fs::rename(
            getStagedPath(sample), written.emplace_back(getPath(sample))))
      return makeWriteError(written.back(), code);
  staged.count = 0;
  for (const std::string &file : earlier)
    if (!llvm::binary_search(written, file))
      if (std::error_code code = fs::remove(file))
        return llvm::createStringError("cannot remove '" + file +
                                       "': " + code.message());
  return llvm::Error::success();
}

} // namespace mlir::qgraph
