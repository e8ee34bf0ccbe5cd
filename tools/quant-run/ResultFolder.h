//===- ResultFolder.h - A file for each sample ------------------*- C++ -*-===//

#ifndef QGRAPH_TOOLS_QUANT_RUN_RESULTFOLDER_H
#define QGRAPH_TOOLS_QUANT_RUN_RESULTFOLDER_H

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/Error.h"

#include <vector>

namespace mlir::qgraph {

/// Collects `sample0000.npz` and so on in a hidden folder, until `commit` puts
/// them in the place of an earlier run's. Destruction or a signal before that
/// removes them. Only one exists at a time.
class ResultFolder {
public:
  /// Whether `--output=path` means a folder.
  static bool isNamedBy(StringRef path);
  /// The paths of the files that earlier runs have left.
  static std::vector<std::string> listEarlierResults(StringRef path);

  static llvm::Expected<std::unique_ptr<ResultFolder>> open(StringRef path,
                                                            size_t numSamples);
  ResultFolder(const ResultFolder &) = delete;
  ResultFolder &operator=(const ResultFolder &) = delete;
  ~ResultFolder();

  /// Adds the next sample's file.
  llvm::Error add(function_ref<llvm::Error(raw_ostream &)> write);
  llvm::Error commit();

private:
  ResultFolder(StringRef path, size_t numSamples);
  std::string getPath(size_t sample) const;
  std::string getStagedPath(size_t sample) const;

  std::string path, stage;
  size_t numDigits;
  bool isNew;
};

} // namespace mlir::qgraph

#endif // QGRAPH_TOOLS_QUANT_RUN_RESULTFOLDER_H
