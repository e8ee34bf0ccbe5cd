//===- OutputFolder.h - Files that are replaced together --------*- C++ -*-===//

#ifndef QGRAPH_LIB_SUPPORT_OUTPUTFOLDER_H
#define QGRAPH_LIB_SUPPORT_OUTPUTFOLDER_H

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/Error.h"

#include <atomic>
#include <deque>
#include <filesystem>
#include <functional>
#include <vector>

namespace mlir::qgraph {

/// Collects files in a hidden folder, the stage, until `commit` puts them all
/// into the destination. Destruction before that removes them.
class OutputFolder {
public:
  /// With `mayExchange`, `commit` takes one step where it can: the destination
  /// and the stage change places. Else the files are renamed in one by one.
  static llvm::Expected<std::unique_ptr<OutputFolder>> open(StringRef path,
                                                            bool mayExchange);
  ~OutputFolder();

  llvm::Error add(const std::string &name,
                  function_ref<llvm::Error(raw_ostream &)> write);
  std::string getStagedPath(const std::string &name) const {
    return folder / name;
  }
  /// Also removes the `stale` files that were not added again, and keeps all
  /// others. A failure puts the old files back.
  llvm::Error commit(ArrayRef<std::string> stale);
  /// Removes the added files and the stage. Safe in a signal handler.
  void discard() const;

private:
  /// The files form a list, which a signal handler can walk at any moment.
  struct StagedFile {
    std::string path;
    const StagedFile *previous;
  };

  explicit OutputFolder(StringRef path);
  std::error_code createStage(bool mayExchange);
  bool canReplaceDestination() const;
  bool linkOtherFiles();
  bool exchange();
  std::error_code renameEach();
  bool isReplaced(StringRef name) const {
    return written.contains(name) || removed.contains(name);
  }

  /// As the user wrote it, for messages.
  std::string shownPath;
  std::filesystem::path destination, folder;
  llvm::StringSet<> written, removed;
  std::deque<StagedFile> staged;
  std::atomic<const StagedFile *> lastStaged = nullptr;
  /// The inodes of the destination's other files, which have a link here too.
  llvm::StringMap<ino_t> linked;
};

struct FolderEntry {
  std::string name;
  /// The contents are these, one after another.
  std::vector<StringRef> pieces;
  /// Writes what follows the pieces, so that it need not fit in memory.
  std::function<llvm::Error(raw_ostream &)> stream = nullptr;
};

/// Puts `files` into the folder `path`, which is created if need be, through an
/// OutputFolder. A signal removes the files that it has staged.
llvm::Error writeFolder(StringRef path, ArrayRef<FolderEntry> files,
                        ArrayRef<std::string> stale = {});

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_SUPPORT_OUTPUTFOLDER_H
