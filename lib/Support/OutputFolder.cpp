//===- OutputFolder.cpp - Files that are replaced together ----------------===//

#include "Support/OutputFolder.h"

#include "Support/OutputFile.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/Errno.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Signals.h"

#include <cstdio>
#include <fcntl.h>
#include <filesystem>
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

namespace {
/// A temporary folder in which the new files are put together.
class Stage {
public:
  explicit Stage(files::path destination)
      : destination(std::move(destination)) {}
  ~Stage();

  std::error_code create();
  llvm::Error write(const FolderEntry &file);
  void remove(const std::string &name);
  std::error_code commit();

private:
  bool canReplaceDestination() const;
  bool linkOtherFiles();
  bool exchange();
  std::error_code renameEach();
  bool isReplaced(const std::string &name) const {
    return llvm::is_contained(written, name) ||
           llvm::is_contained(removed, name);
  }

  files::path destination, folder;
  std::vector<std::string> written, removed;
  /// The inodes of the destination's other files, which have a link here too.
  llvm::StringMap<ino_t> linked;
};
} // namespace

/// Removes only what is known to be a replaced file or a spare link.
Stage::~Stage() {
  if (folder.empty())
    return;
  for (const std::string &name : written) {
    unlink((folder / name).c_str());
    llvm::sys::DontRemoveFileOnSignal((folder / name).native());
  }
  for (const std::string &name : removed)
    unlink((folder / name).c_str());
  for (const auto &[name, inode] : linked)
    if (getStatus(folder / name.str()).st_ino == inode)
      unlink((folder / name.str()).c_str());
  rmdir(folder.c_str());
}

/// A shell in the working directory would be left in the old folder.
bool Stage::canReplaceDestination() const {
  std::error_code code;
  struct stat status = getStatus(destination);
  return !files::equivalent(destination, ".", code) &&
         status.st_uid == geteuid() &&
         status.st_dev == getStatus(destination.parent_path()).st_dev;
}

std::error_code Stage::create() {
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
  if (canReplaceDestination() && !createIn(destination)) {
    files::path beside = destination.parent_path() / folder.filename();
    if (rename(folder.c_str(), beside.c_str()) == 0)
      folder = beside;
    return {};
  }
  return createIn(destination);
}

llvm::Error Stage::write(const FolderEntry &file) {
  if (S_ISDIR(getStatus(destination / file.name).st_mode))
    return llvm::errorCodeToError(
        std::make_error_code(std::errc::is_a_directory));
  std::string path = folder / written.emplace_back(file.name);
  llvm::sys::RemoveFileOnSignal(path);
  return writeNewFile(path, [&](raw_ostream &os) {
    for (StringRef piece : file.pieces)
      os << piece;
    return file.stream ? file.stream(os) : llvm::Error::success();
  });
}

void Stage::remove(const std::string &name) {
  if (mode_t mode = getStatus(destination / name).st_mode;
      mode != 0 && !S_ISDIR(mode))
    removed.push_back(name);
}

/// Fails on a subfolder, which cannot be in two places.
bool Stage::linkOtherFiles() {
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

bool Stage::exchange() {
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

std::error_code Stage::renameEach() {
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
  for (const std::string &name : llvm::concat<std::string>(written, removed))
    if ((code = replace(name, llvm::is_contained(written, name))))
      break;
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

std::error_code Stage::commit() {
  // The stage is private, and takes its permissions from the destination.
  std::error_code code;
  bool isNew = files::create_directory(destination, code);
  if (code || exchange())
    return code;
  code = renameEach();
  if (code && isNew)
    rmdir(destination.c_str());
  return code;
}

llvm::Error writeFolder(StringRef path, ArrayRef<FolderEntry> files,
                        ArrayRef<std::string> stale) {
  Stage stage(resolveOutputPath(path));
  if (std::error_code code = stage.create())
    return makeWriteError(path, code);
  for (const FolderEntry &file : files)
    if (llvm::Error error = stage.write(file))
      return llvm::createStringError(
          "cannot write '" + (files::path(path.str()) / file.name).native() +
          "': " + toString(std::move(error)));
  for (const std::string &name : stale)
    stage.remove(name);
  return makeWriteError(path, stage.commit());
}

} // namespace mlir::qgraph
