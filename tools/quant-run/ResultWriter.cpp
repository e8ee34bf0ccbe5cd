//===- ResultWriter.cpp - Results as tensor files -------------------------===//

#include "ResultSink.h"

#include "Formats/Tensors/TensorFile.h"
#include "Support/OutputFile.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

namespace mlir::qgraph {

namespace fs = llvm::sys::fs;

static constexpr size_t kBufferBytes = 1 << 20;

namespace {
/// Collects bytes in memory, and in a nameless temporary file once they are
/// many. Tensor files store one result after another, but each sample adds to
/// every result.
class Spool {
public:
  llvm::Error append(StringRef bytes) {
    if (pending.size() + bytes.size() <= kBufferBytes)
      pending += bytes;
    else if (std::error_code code = spill(bytes))
      return llvm::createStringError(
          "cannot write results to a temporary file: " + code.message() +
          "; TMPDIR chooses its folder");
    return llvm::Error::success();
  }

  /// Passes on everything appended, in pieces that never split an element.
  llvm::Error replay(function_ref<void(StringRef)> consume) const {
    uint64_t size = file ? file->tell() : 0;
    std::string buffer;
    for (uint64_t offset = 0; offset < size; offset += buffer.size()) {
      buffer.resize(std::min<uint64_t>(kBufferBytes, size - offset));
      llvm::Expected<size_t> count =
          fs::readNativeFileSlice(fs::convertFDToNativeFile(descriptor),
                                  {buffer.data(), buffer.size()}, offset);
      if (!count)
        return count.takeError();
      if (*count != buffer.size())
        return llvm::createStringError(
            "cannot read results back from a temporary file");
      consume(buffer);
    }
    consume(pending);
    return llvm::Error::success();
  }

private:
  std::error_code spill(StringRef bytes) {
    if (!file) {
      SmallString<128> path;
      if (std::error_code code =
              fs::createTemporaryFile("quant-run", "tmp", descriptor, path))
        return code;
      file = std::make_unique<llvm::raw_fd_ostream>(
          descriptor, /*shouldClose=*/true, /*unbuffered=*/true);
      if (std::error_code code = fs::remove(path))
        return code;
    }
    *file << pending << bytes;
    pending.clear();
    std::error_code code = file->error();
    file->clear_error();
    return code;
  }

  std::unique_ptr<llvm::raw_fd_ostream> file;
  int descriptor = -1;
  /// What follows the contents of the file.
  std::string pending;
};

/// Joins the results of all samples in one file.
class FileWriter : public ResultSink {
public:
  FileWriter(std::unique_ptr<OutputFile> file, TensorFormat format,
             ArrayRef<std::string> names)
      : file(std::move(file)), format(format), names(names),
        spools(names.size()) {}

  llvm::Error add(const Sample &sample, ArrayRef<HostTensor> results) override {
    if (numSamples++ == 0) {
      isStacked = sample.isStacked;
      for (auto [name, result] : llvm::zip_equal(names, results))
        arrays.push_back({name, result.dtype, result.shape, nullptr});
    }
    for (auto [array, spool, result] :
         llvm::zip_equal(arrays, spools, results)) {
      if (result.shape != array.shape)
        return llvm::createStringError(
            sample.description + ": result '" + array.name + "' has shape " +
            formatShape(result.shape) + ", but had " +
            formatShape(array.shape) +
            " before; results that differ in shape need a folder, as in "
            "--output=results/");
      if (llvm::Error error = spool.append(getBytes(result)))
        return error;
    }
    return llvm::Error::success();
  }

  llvm::Error finish() override {
    for (auto [array, spool] : llvm::zip_equal(arrays, spools)) {
      if (isStacked || (array.shape.empty() && numSamples > 1))
        array.shape.insert(array.shape.begin(), numSamples);
      else if (!array.shape.empty())
        array.shape[0] *= numSamples;
      array.bytes = [spool = &spool](function_ref<void(StringRef)> consume) {
        return spool->replay(consume);
      };
    }
    if (llvm::Error error = writeArrays(file->os(), format, arrays))
      return error;
    return file->close();
  }

  llvm::Error commit() override { return file->commit(); }

private:
  std::unique_ptr<OutputFile> file;
  TensorFormat format;
  std::vector<std::string> names;
  std::vector<Spool> spools;
  /// Until `finish`, these have the shapes of one sample's results.
  std::vector<ArrayContents> arrays;
  int64_t numSamples = 0;
  bool isStacked = false;
};
} // namespace

llvm::Expected<std::unique_ptr<ResultSink>>
createResultWriter(StringRef path, ArrayRef<std::string> names,
                   size_t numSamples) {
  if (path.ends_with("/") || fs::is_directory(path))
    return createFolderWriter(path, names, numSamples);

  std::optional<TensorFormat> format = getFormatOfPath(path);
  if (!format && llvm::sys::path::has_extension(path))
    return llvm::createStringError(
        "expected --output to end in .npz, .npy, .safetensors or /, but got '" +
        path + "'");
  if (format == TensorFormat::Npy && names.size() != 1)
    return llvm::createStringError(
        "'" + path + "' can hold one result, but the model has " +
        Twine(names.size()) + "; use .npz or .safetensors");
  llvm::Expected<std::unique_ptr<OutputFile>> file = OutputFile::open(path);
  if (!file)
    return file.takeError();
  return std::make_unique<FileWriter>(
      std::move(*file), format.value_or(TensorFormat::Npz), names);
}

} // namespace mlir::qgraph
