//===- ResultWriter.cpp - Results as tensor files -------------------------===//

#include "ResultSink.h"
#include "Spool.h"

#include "Formats/Tensors/TensorFile.h"
#include "Support/OutputFile.h"
#include "llvm/Support/Path.h"

namespace mlir::qgraph {

namespace {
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
  if (isResultFolder(path))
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
