//===- TensorFile.cpp - Tensor files of any format ------------------------===//

#include "Formats/Tensors/TensorFile.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/raw_ostream.h"

namespace mlir::qgraph {

std::optional<TensorFormat> getFormatOfPath(StringRef path) {
  return llvm::StringSwitch<std::optional<TensorFormat>>(
             llvm::sys::path::extension(path))
      .CaseLower(".npy", TensorFormat::Npy)
      .CaseLower(".npz", TensorFormat::Npz)
      .CaseLower(".safetensors", TensorFormat::Safetensors)
      .Default(std::nullopt);
}

llvm::Expected<std::vector<std::string>> listFolder(StringRef folder) {
  std::vector<std::string> paths;
  std::error_code error;
  for (llvm::sys::fs::directory_iterator it(folder, error), end;
       !error && it != end; it.increment(error))
    if (!llvm::sys::path::filename(it->path()).starts_with("."))
      paths.push_back(it->path());
  if (error)
    return llvm::createFileError(folder, error);
  llvm::sort(paths);
  return paths;
}

std::string joinPath(StringRef folder, StringRef name) {
  llvm::SmallString<128> path(folder);
  llvm::sys::path::append(path, name);
  return path.str().str();
}

static llvm::Expected<std::vector<ArrayEntry>>
listNpz(const std::shared_ptr<ByteSource> &archive) {
  llvm::Expected<std::vector<ZipMember>> members = listZipMembers(archive);
  if (!members)
    return members.takeError();
  std::vector<ArrayEntry> entries;
  llvm::StringSet<> names;
  for (const ZipMember &member : *members) {
    StringRef name = member.name;
    // Archivers add folders, and macOS adds a "._" file beside each member.
    if (name.ends_with("/") ||
        llvm::sys::path::filename(name).starts_with("._"))
      continue;
    name.consume_back_insensitive(".npy");
    if (!names.insert(name).second)
      return llvm::createStringError("two arrays are named " + quote(name));
    entries.push_back(
        {name.str(), [open = member.open]() -> llvm::Expected<StoredArray> {
           auto source = open();
           if (!source)
             return source.takeError();
           return openNpy(*source);
         }});
  }
  return entries;
}

llvm::Expected<std::vector<ArrayEntry>>
listArrays(StringRef path, llvm::StringMap<std::string> *metadata) {
  std::shared_ptr<ByteSource> source;
  if (llvm::Error error = ByteSource::open(path).moveInto(source))
    return error;
  if (source->size() == 0)
    return llvm::createStringError("file is empty");
  llvm::Expected<std::string> prefix =
      source->readString(0, std::min<uint64_t>(source->size(), 32));
  if (!prefix)
    return prefix.takeError();

  StringRef start = *prefix;
  if (start.starts_with(kNpyMagic))
    return std::vector<ArrayEntry>{{"", [source] { return openNpy(source); }}};
  if (start.starts_with(kZipLocalHeader) || start.starts_with(kZipEnd))
    return listNpz(source);
  // A JSON object follows the length of the header.
  if (start.substr(sizeof(uint64_t)).starts_with("{"))
    return listSafetensors(source, metadata);
  if (start.starts_with("version https://git-lfs"))
    return llvm::createStringError(
        "file is a Git LFS pointer; run 'git lfs pull'");
  return llvm::createStringError(
      start.size() <= sizeof(uint64_t)
          ? "file is truncated"
          : "not in .npy, .npz or .safetensors format");
}

llvm::Error writeArrays(raw_ostream &os, TensorFormat format,
                        ArrayRef<ArrayContents> arrays) {
  if (format == TensorFormat::Safetensors)
    return writeSafetensors(os, arrays);
  if (format == TensorFormat::Npy)
    return encodeNpy(llvm::getSingleElement(arrays))(
        [&](StringRef piece) { os << piece; });
  std::vector<std::pair<std::string, ByteProducer>> members;
  for (const ArrayContents &array : arrays)
    members.emplace_back(array.name + ".npy", encodeNpy(array));
  return writeZip(os, members);
}

} // namespace mlir::qgraph
