//===- ExportFolder.cpp - The folder that an export writes ----------------===//

#include "Export/Export.h"

#include "Formats/InputFiles.h"
#include "Formats/Tensors/TensorFile.h"
#include "Support/FileClaims.h"
#include "Support/OutputFile.h"
#include "Support/OutputFolder.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/xxhash.h"

namespace mlir::qgraph {

static constexpr StringLiteral kWeightsName = "model.safetensors";
/// In the metadata of the weights: a digest of each file written with them.
static constexpr StringLiteral kDigestsKey = "qgraph_export";

namespace {
/// By their names within the folder.
struct ExportedFiles {
  std::vector<std::string> copied, removed;
};
} // namespace

static std::string getDigest(StringRef name, StringRef contents) {
  return llvm::utohexstr(llvm::xxh3_64bits(name) ^ llvm::xxh3_64bits(contents));
}

static llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
mapFile(StringRef path) {
  return addContext(
      "'" + path + "'",
      llvm::errorOrToExpected(llvm::MemoryBuffer::getFile(
          path, /*IsText=*/false, /*RequiresNullTerminator=*/false)));
}

/// Empty if the file cannot be read.
static std::string readDigest(StringRef folder, StringRef name) {
  std::string path = joinPath(folder, name);
  if (!llvm::sys::fs::is_regular_file(path))
    return "";
  auto file = llvm::expectedToOptional(mapFile(path));
  return file ? getDigest(name, (*file)->getBuffer()) : "";
}

static llvm::Error copyFile(StringRef path, raw_ostream &os) {
  auto file = mapFile(path);
  if (file)
    os << (*file)->getBuffer();
  return file.takeError();
}

/// Even a link that leads nowhere counts.
static bool hasEntry(StringRef folder, StringRef name) {
  llvm::sys::fs::file_status status;
  return !llvm::sys::fs::status(joinPath(folder, name), status,
                                /*follow=*/false);
}

/// The tool's own `-o` may be waiting there.
static bool isEmptyFolder(StringRef path) {
  std::error_code code;
  for (llvm::sys::fs::directory_iterator entry(path, code), end;
       !code && entry != end; entry.increment(code))
    if (!isTemporaryName(llvm::sys::path::filename(entry->path())))
      return false;
  return !code || !llvm::sys::fs::is_directory(path);
}

/// The files of an earlier export that are not `written` again.
static llvm::Expected<std::vector<std::string>>
findStaleFiles(StringRef path, ArrayRef<std::string> written) {
  std::string folder = resolveOutputPath(path);
  std::vector<std::string> stale;
  if (isEmptyFolder(folder))
    return stale;
  auto refuse = [&](const Twine &reason) {
    return llvm::createStringError("will not replace the folder '" + path +
                                   "': " + reason +
                                   "; export to a new or empty folder");
  };
  llvm::StringMap<std::string> metadata;
  llvm::consumeError(
      listArrays(joinPath(folder, kWeightsName), &metadata).takeError());
  if (!metadata.contains(kDigestsKey))
    return refuse("--quant-export-checkpoint did not write it");
  SmallVector<StringRef> digests;
  llvm::SplitString(metadata[kDigestsKey], digests);
  auto isOurs = [&](StringRef name) {
    return llvm::is_contained(digests, readDigest(folder, name));
  };
  llvm::Expected<std::vector<std::string>> competing =
      listCompetingFiles(folder);
  if (!competing)
    return competing.takeError();
  for (const std::string &name :
       llvm::concat<const std::string>(written, *competing))
    if (name != kWeightsName && hasEntry(folder, name) && !isOurs(name))
      return refuse(quote(name) + " was added or changed after the export");
  if (llvm::Error error = listCompanionFiles(folder).moveInto(stale))
    return error;
  llvm::erase_if(stale, [&](const std::string &name) {
    return llvm::is_contained(written, name) || !isOurs(name);
  });
  return stale;
}

/// Decides which files to copy and to remove, and claims them all.
static llvm::Expected<ExportedFiles> planExport(StringRef source,
                                                StringRef path) {
  if (llvm::sys::fs::equivalent(source, resolveOutputPath(path)))
    return llvm::createStringError("cannot export into '" + path +
                                   "', which is the source");
  ExportedFiles files;
  if (llvm::Error error = listCompanionFiles(source).moveInto(files.copied))
    return addContext("cannot read the source", std::move(error));
  std::vector<std::string> written = files.copied;
  written.push_back(ModelConfig::kFileName.str());
  written.push_back(kWeightsName.str());
  if (llvm::Error error = findStaleFiles(path, written).moveInto(files.removed))
    return error;

  std::vector<std::string> inputs = listCheckpointFiles(source);
  for (const std::string &name : files.copied)
    inputs.push_back(joinPath(source, name));
  std::vector<std::string> outputs = {path.str()};
  for (const std::string &name :
       llvm::concat<std::string>(written, files.removed))
    outputs.push_back(joinPath(path, name));
  if (llvm::Error error =
          claimFiles({reading("the source", inputs),
                      writing("--quant-export-checkpoint", outputs)}))
    return error;
  return files;
}

llvm::Error checkExportFolder(StringRef source, StringRef path) {
  return planExport(source, path).takeError();
}

llvm::Error writeExportFolder(StringRef source, StringRef path,
                              const ModelConfig &config,
                              const CompressedWriter &writer) {
  llvm::Expected<ExportedFiles> plan = planExport(source, path);
  if (!plan)
    return plan.takeError();
  std::string text = config.getText();
  std::string digests = getDigest(ModelConfig::kFileName, text);
  std::vector<FolderEntry> files = {
      {ModelConfig::kFileName.str(), {text}},
      {kWeightsName.str(), {}, [&](raw_ostream &os) {
         return writer.write(os, {{kDigestsKey, digests}});
       }}};
  for (const std::string &name : plan->copied) {
    digests += " " + readDigest(source, name);
    files.push_back({name, {}, [&](raw_ostream &os) {
                       return copyFile(joinPath(source, name), os);
                     }});
  }
  return writeFolder(path, files, plan->removed);
}

} // namespace mlir::qgraph
