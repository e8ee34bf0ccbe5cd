//===- FileClaims.cpp - Keeping outputs off inputs ------------------------===//

#include "Support/FileClaims.h"

#include "Support/OutputFile.h"
#include "mlir/IR/Diagnostics.h"
#include "llvm/Support/FileSystem.h"

#include <map>
#include <mutex>
#include <set>
#include <variant>

namespace mlir::qgraph {

namespace {
/// The inode of a file that exists, and else where it will be.
using FileIdentity = std::variant<llvm::sys::fs::UniqueID, std::string>;

class ClaimedFiles {
public:
  llvm::Error add(const FileClaim &claim, const std::string &path);

private:
  struct Use {
    std::string role, path;
    bool isOutput;
  };
  std::map<FileIdentity, Use> firstUses;
  /// By role and path. Passes repeat their claims when they run within others.
  std::set<std::pair<std::string, std::string>> known;
};
} // namespace

static std::mutex ledgerMutex;
static std::optional<ClaimedFiles> ledger;

void rememberFileClaims() { ledger.emplace(); }

/// Nothing for what cannot be lost: a device, a pipe, or an input that is not
/// there.
static std::optional<FileIdentity> identify(StringRef path, bool isOutput) {
  namespace fs = llvm::sys::fs;
  if (path.empty() || (path == "-" && isOutput))
    return std::nullopt;
  fs::file_status status;
  std::string resolved;
  if (path == "-" ? fs::status(fs::getStdinHandle(), status)
                  : fs::status(path, status)) {
    if (!isOutput)
      return std::nullopt;
    // A path may lead back to a file through a folder that is yet to be made.
    resolved = resolveOutputPath(path);
    if (fs::status(resolved, status))
      return resolved;
  }
  if (!fs::is_regular_file(status) && !fs::is_directory(status))
    return std::nullopt;
  return status.getUniqueID();
}

llvm::Error ClaimedFiles::add(const FileClaim &claim, const std::string &path) {
  if (!known.emplace(claim.role, path).second)
    return llvm::Error::success();
  std::optional<FileIdentity> identity = identify(path, claim.isOutput);
  if (!identity)
    return llvm::Error::success();
  Use use = {claim.role.str(), path, claim.isOutput};
  const Use &first = firstUses.try_emplace(*identity, use).first->second;
  if (first.role == use.role || (!first.isOutput && !use.isOutput))
    return llvm::Error::success();
  // A claim that failed must fail again.
  known.erase({use.role, path});
  if (first.isOutput && use.isOutput)
    return llvm::createStringError(first.role + " and " + use.role +
                                   " would both write '" + path + "'");
  const Use &input = use.isOutput ? first : use;
  const Use &output = use.isOutput ? use : first;
  return llvm::createStringError(output.role + " would overwrite " +
                                 input.role + " in '" + input.path + "'");
}

llvm::Error claimFiles(ArrayRef<FileClaim> claims) {
  std::scoped_lock lock(ledgerMutex);
  ClaimedFiles own;
  for (const FileClaim &claim : claims)
    for (const std::string &path : claim.paths)
      if (llvm::Error error = (ledger ? *ledger : own).add(claim, path))
        return error;
  return llvm::Error::success();
}

LogicalResult claimFiles(MLIRContext *context, ArrayRef<FileClaim> claims) {
  if (llvm::Error error = claimFiles(claims))
    return emitError(UnknownLoc::get(context)) << toString(std::move(error));
  return success();
}

} // namespace mlir::qgraph
