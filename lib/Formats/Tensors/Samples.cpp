//===- Samples.cpp - Inputs of a model, read from files -------------------===//

#include "Formats/Tensors/Samples.h"

#include "Formats/Tensors/SampleFile.h"
#include "Formats/Tensors/TensorFile.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

namespace mlir::qgraph {

namespace fs = llvm::sys::fs;
using llvm::sys::path::stem;

static llvm::Expected<std::vector<std::string>>
listTensorFiles(StringRef folder) {
  llvm::Expected<std::vector<std::string>> paths = listFolder(folder);
  if (!paths)
    return paths.takeError();
  std::vector<std::string> files;
  for (std::string &path : *paths) {
    if (!fs::is_directory(path)) {
      if (isTensorFile(path))
        files.push_back(std::move(path));
      continue;
    }
    auto nested = llvm::expectedToOptional(listFolder(path));
    if (nested && llvm::any_of(*nested, isTensorFile))
      return llvm::createStringError(
          "'" + path + "' holds tensor files, but folders inside '" + folder +
          "' are not read");
  }
  if (files.empty())
    return llvm::createStringError(
        "'" + folder + "': folder holds no .npy, .npz or .safetensors file");
  return files;
}

/// Whether `files` are one .npy for each of several arguments, named after it.
/// They cannot be samples then, since a .npy file holds a single array.
static bool isOneFilePerArgument(ArrayRef<std::string> files,
                                 ArrayRef<TensorSignature> arguments) {
  size_t named = 0;
  for (const TensorSignature &argument : arguments) {
    if (llvm::any_of(files, [&](StringRef file) {
          return getFormatOfPath(file) == TensorFormat::Npy &&
                 stem(file) == argument.name;
        }))
      ++named;
    else if (!mayBeLeftOut(argument))
      return false;
  }
  return named > 1 && named == files.size();
}

static llvm::Expected<std::vector<ArrayEntry>>
listArraysOfFile(StringRef path) {
  return addContext("'" + path + "'", listArrays(path));
}

/// Treats a folder of .npy files as one archive.
static llvm::Expected<std::vector<ArrayEntry>>
listArraysOfFolder(StringRef folder) {
  llvm::Expected<std::vector<std::string>> files = listTensorFiles(folder);
  if (!files)
    return files.takeError();
  std::vector<ArrayEntry> entries;
  for (StringRef file : *files) {
    llvm::Expected<std::vector<ArrayEntry>> arrays = listArraysOfFile(file);
    if (!arrays)
      return arrays.takeError();
    for (ArrayEntry &array : *arrays)
      entries.push_back({stem(file).str(), std::move(array.open)});
  }
  return entries;
}

SampleReader::SampleReader(ArrayRef<TensorSignature> arguments,
                           bool splitDynamicBatch)
    : arguments(arguments), zeros(arguments.size()),
      splitDynamicBatch(splitDynamicBatch) {}

SampleReader::~SampleReader() = default;

llvm::Error SampleReader::openPart(const Part &part) {
  if (openedPart == &part)
    return llvm::Error::success();
  auto entries = fs::is_directory(part.path) ? listArraysOfFolder(part.path)
                                             : listArraysOfFile(part.path);
  if (!entries)
    return entries.takeError();
  llvm::Expected<SampleFile> opened =
      SampleFile::open(part.path, *entries, arguments, splitDynamicBatch);
  if (!opened)
    return opened.takeError();
  file = std::make_unique<SampleFile>(std::move(*opened));
  openedPart = &part;
  return llvm::Error::success();
}

llvm::Expected<std::unique_ptr<SampleReader>>
SampleReader::open(StringRef path, ArrayRef<TensorSignature> arguments,
                   bool splitDynamicBatch) {
  std::unique_ptr<SampleReader> reader(
      new SampleReader(arguments, splitDynamicBatch));
  if (fs::is_directory(path)) {
    llvm::Expected<std::vector<std::string>> files = listTensorFiles(path);
    if (!files)
      return files.takeError();
    if (!isOneFilePerArgument(*files, arguments))
      for (std::string &file : *files)
        reader->parts.push_back({std::move(file)});
  }
  if (reader->parts.empty())
    reader->parts.push_back({path.str()});

  size_t total = 0;
  for (Part &part : reader->parts) {
    if (llvm::Error error = reader->openPart(part))
      return error;
    total += reader->file->size();
    part.end = total;
  }
  return reader;
}

llvm::Expected<Sample> SampleReader::read(size_t index) {
  auto part = llvm::partition_point(
      parts, [&](const Part &part) { return part.end <= index; });
  if (part == parts.end())
    return llvm::createStringError("expected a sample index below " +
                                   Twine(size()) + ", but got " + Twine(index));
  if (llvm::Error error = openPart(*part))
    return error;
  size_t begin = part == parts.begin() ? 0 : std::prev(part)->end;
  if (static_cast<size_t>(file->size()) != part->end - begin)
    return llvm::createStringError("'" + part->path +
                                   "': file changed while being read");
  llvm::Expected<Sample> sample = file->read(index - begin);
  if (!sample)
    return sample.takeError();
  for (auto [tensor, argument, shared] :
       llvm::zip_equal(sample->tensors, arguments, zeros)) {
    if (tensor.dtype != QRT_NONE)
      continue;
    if (!shared.isZeros)
      if (llvm::Error error =
              createZeros(argument.dtype, argument.shape).moveInto(shared))
        return addContext(sample->description, std::move(error));
    tensor = shared;
  }
  return sample;
}

} // namespace mlir::qgraph
