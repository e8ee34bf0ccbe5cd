//===- ResultFolder.cpp - A file for each sample --------------------------===//

#include "ResultSink.h"

#include "Formats/Tensors/TensorFile.h"
#include "Support/OutputFile.h"
#include "Support/OutputFolder.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <array>
#include <csignal>

namespace mlir::qgraph {

namespace fs = llvm::sys::fs;

static constexpr size_t kMinDigits = 4;
static constexpr std::array kFatalSignals = {
    SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXCPU, SIGABRT, SIGBUS, SIGSEGV};

/// What a signal handler needs. LLVM's RemoveFileOnSignal would take time in
/// proportion to all the files that it was ever given.
static struct {
  const OutputFolder *folder = nullptr;
  std::array<struct sigaction, kFatalSignals.size()> earlierHandlers = {};
} onSignal;

static void restoreSignalHandlers() {
  for (size_t index = 0; index < kFatalSignals.size(); ++index)
    sigaction(kFatalSignals[index], &onSignal.earlierHandlers[index], nullptr);
}

static void discardOnSignals(const OutputFolder &folder) {
  onSignal.folder = &folder;
  struct sigaction action = {};
  action.sa_handler = [](int signal) {
    onSignal.folder->discard();
    restoreSignalHandlers();
    raise(signal);
  };
  action.sa_flags = SA_ONSTACK;
  for (size_t index = 0; index < kFatalSignals.size(); ++index)
    sigaction(kFatalSignals[index], &action, &onSignal.earlierHandlers[index]);
}

static std::string getResultName(size_t sample, size_t numDigits) {
  std::string number = std::to_string(sample);
  return "sample" + std::string(numDigits - number.size(), '0') + number +
         ".npz";
}

std::vector<std::string> listEarlierResults(StringRef path) {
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
           !fs::exists(joinPath(path, getResultName(0, number.size())));
  });
  return files;
}

namespace {
/// The files are numbered so that name order is that of the samples.
class FolderWriter : public ResultSink {
public:
  FolderWriter(StringRef path, std::unique_ptr<OutputFolder> output,
               ArrayRef<std::string> names, size_t numSamples)
      : path(path), folder(std::move(output)), names(names),
        numDigits(std::max(kMinDigits, std::to_string(numSamples - 1).size())) {
    discardOnSignals(*folder);
  }
  ~FolderWriter() override {
    folder->discard();
    restoreSignalHandlers();
  }

  llvm::Error add(const Sample &, ArrayRef<HostTensor> results) override {
    std::vector<ArrayContents> arrays;
    for (auto [name, result] : llvm::zip_equal(names, results))
      arrays.push_back(
          {name, result.dtype, result.shape,
           [bytes = getBytes(result)](function_ref<void(StringRef)> consume) {
             consume(bytes);
             return llvm::Error::success();
           }});
    std::string file = getResultName(numWritten++, numDigits);
    if (llvm::Error error = folder->add(file, [&](raw_ostream &os) {
          return writeArrays(os, TensorFormat::Npz, arrays);
        }))
      return error;

    // A file that is replaced must be writable, and passes its permissions on.
    std::string target = joinPath(path, file);
    fs::file_status old;
    if (fs::status(target, old))
      return llvm::Error::success();
    // File systems without permissions refuse.
    std::ignore =
        fs::setPermissions(folder->getStagedPath(file), old.permissions());
    return makeWriteError(target, fs::access(target, fs::AccessMode::Write));
  }

  llvm::Error commit() override {
    std::vector<std::string> earlier;
    for (StringRef file : listEarlierResults(path))
      earlier.emplace_back(llvm::sys::path::filename(file));
    return folder->commit(earlier);
  }

private:
  std::string path;
  std::unique_ptr<OutputFolder> folder;
  std::vector<std::string> names;
  size_t numDigits, numWritten = 0;
};
} // namespace

llvm::Expected<std::unique_ptr<ResultSink>>
createFolderWriter(StringRef path, ArrayRef<std::string> names,
                   size_t numSamples) {
  // A shell may be in the folder, and an exchange would leave it behind.
  auto folder = OutputFolder::open(path, /*mayExchange=*/false);
  if (!folder)
    return folder.takeError();
  return std::make_unique<FolderWriter>(path, std::move(*folder), names,
                                        numSamples);
}

} // namespace mlir::qgraph
