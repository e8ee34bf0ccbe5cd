//===- OutputFolder.cpp - Files that are replaced together ----------------===//

#include "Support/OutputFolder.h"

#include "Support/OutputFile.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/Errno.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Signals.h"

#include <cstdio>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace mlir::qgraph {

namespace files = std::filesystem;

/// Of a symbolic link itself. All zeros if there is no such file.
static struct stat getStatus(const files::path &path) {
  struct stat status = {};
  lstat(path.c_str(), &status);
  return status;
}

static std::vector<std::string> listNames(const files::path &folder,
                                          std::error_code &code) {
  std::vector<std::string> names;
  for (files::directory_iterator entry(folder, code), end;
       !code && entry != end; entry.increment(code))
    names.push_back(entry->path().filename());
  return names;
}

OutputFolder::OutputFolder(StringRef path)
    : shownPath(path), destination(resolveOutputPath(path)) {}

llvm::Expected<std::unique_ptr<OutputFolder>>
OutputFolder::open(StringRef path, bool mayExchange) {
  std::unique_ptr<OutputFolder> output(new OutputFolder(path));
  if (std::error_code code = output->createStage(mayExchange))
    return makeWriteError(path, code);
  return output;
}

/// Removes only what is known to be a replaced file or a spare link.
OutputFolder::~OutputFolder() {
  for (StringRef name : removed.keys())
    unlink((folder / name.str()).c_str());
  for (const auto &[name, inode] : linked)
    if (getStatus(folder / name.str()).st_ino == inode)
      unlink((folder / name.str()).c_str());
  discard();
}

void OutputFolder::discard() const {
  for (const StagedFile *file = lastStaged; file; file = file->previous)
    unlink(file->path.c_str());
  rmdir(folder.c_str());
}

/// A shell in the working directory would be left in the old folder.
bool OutputFolder::canReplaceDestination() const {
  std::error_code code;
  struct stat status = getStatus(destination);
  return !files::equivalent(destination, ".", code) &&
         status.st_uid == geteuid() &&
         status.st_dev == getStatus(destination.parent_path()).st_dev;
}

std::error_code OutputFolder::createStage(bool mayExchange) {
  auto createIn = [&](const files::path &parent) {
    files::path path = parent / getTemporaryName();
    if (mkdir(path.c_str(), S_IRWXU) != 0)
      return llvm::errnoAsErrorCode();
    folder = path;
    return std::error_code();
  };
  std::error_code code;
  if (!files::exists(destination, code)) {
    files::create_directories(destination.parent_path(), code);
    return code ? code : createIn(destination.parent_path());
  }
  if (!files::is_directory(destination, code))
    return std::make_error_code(std::errc::not_a_directory);
  if (access(destination.c_str(), W_OK) != 0)
    return llvm::errnoAsErrorCode();
  // Two mounts of one file system have the same device, but refuse renames.
  if (mayExchange && canReplaceDestination() && !createIn(destination)) {
    files::path beside = destination.parent_path() / folder.filename();
    if (rename(folder.c_str(), beside.c_str()) == 0)
      folder = beside;
    return {};
  }
  return createIn(destination);
}

llvm::Error OutputFolder::add(const std::string &name,
                              function_ref<llvm::Error(raw_ostream &)> write) {
  std::string shown = files::path(shownPath) / name;
  if (S_ISDIR(getStatus(destination / name).st_mode))
    return makeWriteError(shown,
                          std::make_error_code(std::errc::is_a_directory));
  written.insert(name);
  lastStaged =
      &staged.emplace_back(StagedFile{getStagedPath(name), lastStaged});
  if (llvm::Error error = writeNewFile(staged.back().path, write))
    return llvm::createStringError("cannot write '" + shown +
                                   "': " + toString(std::move(error)));
  return llvm::Error::success();
}

/// Fails on a subfolder, which cannot be in two places.
bool OutputFolder::linkOtherFiles() {
  std::error_code code;
  for (const std::string &name : listNames(destination, code)) {
    if (isReplaced(name))
      continue;
    if (linkat(AT_FDCWD, (destination / name).c_str(), AT_FDCWD,
               (folder / name).c_str(), /*flags=*/0) != 0)
      return false;
    linked[name] = getStatus(folder / name).st_ino;
  }
  return !code;
}

bool OutputFolder::exchange() {
  struct stat old = getStatus(destination);
  if (folder.parent_path() == destination || !linkOtherFiles() ||
      chown(folder.c_str(), old.st_uid, old.st_gid) != 0 ||
      chmod(folder.c_str(), old.st_mode & ~S_IFMT) != 0 ||
      renameat2(AT_FDCWD, folder.c_str(), AT_FDCWD, destination.c_str(),
                RENAME_EXCHANGE) != 0) {
    chmod(folder.c_str(), S_IRWXU);
    return false;
  }
  // Another process may have added or replaced a file since the linking.
  std::error_code code;
  for (const std::string &name : listNames(folder, code))
    if (!isReplaced(name) &&
        getStatus(folder / name).st_ino != linked.lookup(name))
      files::rename(folder / name, destination / name, code);
  return true;
}

std::error_code OutputFolder::renameEach() {
  struct Step {
    files::path target, backup;
  };
  std::vector<Step> steps;
  auto replace = [&](const std::string &name, bool hasNewFile) {
    Step step = {destination / name, {}};
    std::error_code code;
    if (getStatus(step.target).st_mode != 0) {
      step.backup = folder / getTemporaryName();
      // With a link, the name is never missing.
      if (!hasNewFile || linkat(AT_FDCWD, step.target.c_str(), AT_FDCWD,
                                step.backup.c_str(), /*flags=*/0) != 0)
        files::rename(step.target, step.backup, code);
    }
    if (code)
      return code;
    steps.push_back(step);
    if (hasNewFile)
      files::rename(folder / name, step.target, code);
    return code;
  };
  std::error_code code;
  for (const StagedFile &file : staged)
    if (!code)
      code = replace(files::path(file.path).filename(), /*hasNewFile=*/true);
  for (StringRef name : removed.keys())
    if (!code)
      code = replace(name.str(), /*hasNewFile=*/false);
  // A backup that cannot be put back stays in the stage.
  for (const auto &[target, backup] : llvm::reverse(steps)) {
    if (backup.empty()) {
      if (code)
        unlink(target.c_str());
    } else if (!code || rename(backup.c_str(), target.c_str()) == 0) {
      unlink(backup.c_str());
    }
  }
  return code;
}

llvm::Error OutputFolder::commit(ArrayRef<std::string> stale) {
  for (const std::string &name : stale)
    if (mode_t mode = getStatus(destination / name).st_mode;
        mode != 0 && !S_ISDIR(mode) && !written.contains(name))
      removed.insert(name);
  // The stage is private, and takes its permissions from the destination.
  std::error_code code;
  bool isNew = files::create_directory(destination, code);
  if (!code && !exchange())
    code = renameEach();
  if (code && isNew)
    rmdir(destination.c_str());
  return makeWriteError(shownPath, code);
}

llvm::Error writeFolder(StringRef path, ArrayRef<FolderEntry> files,
                        ArrayRef<std::string> stale) {
  std::unique_ptr<OutputFolder> output;
  if (llvm::Error error =
          OutputFolder::open(path, /*mayExchange=*/true).moveInto(output))
    return error;
  llvm::scope_exit forget([&] {
    for (const FolderEntry &file : files)
      llvm::sys::DontRemoveFileOnSignal(output->getStagedPath(file.name));
  });
  for (const FolderEntry &file : files) {
    llvm::sys::RemoveFileOnSignal(output->getStagedPath(file.name));
    auto write = [&](raw_ostream &os) {
      for (StringRef piece : file.pieces)
        os << piece;
      return file.stream ? file.stream(os) : llvm::Error::success();
    };
    if (llvm::Error error = output->add(file.name, write))
      return error;
  }
  return output->commit(stale);
}

} // namespace mlir::qgraph
