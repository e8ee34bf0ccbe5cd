//===- Comparison.cpp - The error of a model against another --------------===//

#include "Model.h"
#include "Report/Report.h"
#include "ResultSink.h"

#include "Support/Bytes.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/WithColor.h"

namespace mlir::qgraph {

/// The real values of a result that is passed as integers.
static HostTensor decodeResult(const HostTensor &codes, Grid grid) {
  auto values =
      std::make_shared<std::vector<float>>(getNumElements(codes.shape));
  for (auto [index, value] : llvm::enumerate(*values))
    value = grid.decode(float(getElement(codes, int64_t(index))));
  return {QRT_F32, codes.shape, values->data(), values};
}

static HostTensor getRealValues(const Model &model, size_t result,
                                const HostTensor &tensor) {
  std::optional<Grid> grid = model.getMeaning().getGrid(result);
  return grid ? decodeResult(tensor, *grid) : tensor;
}

namespace {
class Comparison : public ResultSink {
public:
  Comparison(const Model &model, Model &reference, Report &report)
      : model(model), reference(reference), report(report),
        metrics(reference.getMeaning().metrics),
        statistics(model.getResultNames().size()) {
    metrics.adoptStatedKinds(model.getMeaning().metrics);
  }

  llvm::Error add(const Sample &sample, ArrayRef<HostTensor> results) override {
    llvm::Expected<SmallVector<HostTensor>> references = reference.run(sample);
    if (!references)
      return references.takeError();
    dtypes.clear();
    for (auto [index, name, sums] :
         llvm::enumerate(model.getResultNames(), statistics)) {
      HostTensor actual = getRealValues(model, index, results[index]);
      HostTensor expected =
          getRealValues(reference, index, (*references)[index]);
      dtypes.push_back(expected.dtype);
      if (actual.shape != expected.shape)
        return llvm::createStringError(
            sample.description + ": result '" + name + "' has shape " +
            formatShape(actual.shape) + " in '" + model.getPath() + "', but " +
            formatShape(expected.shape) + " in '" + reference.getPath() + "'");
      sums += metrics.compare(index, actual, expected, sample.tensors);
      if (sums.undefined != 0)
        sums.noise = sums.product = NAN;
      if (!std::isfinite(sums.noise) && report.warning.empty()) {
        report.warning = (sample.description + ": result '" + name +
                          "' holds NaN or infinity in '" +
                          (sums.undefined == 0 ? model : reference).getPath() +
                          "', so its figures are not finite")
                             .str();
        llvm::WithColor::warning(llvm::errs(), "quant-run")
            << report.warning << "\n";
      }
    }
    ++numSamples;
    return llvm::Error::success();
  }

  llvm::Error finish() override {
    raw_ostream &os = llvm::outs();
    os << "compared with " << reference.getPath() << " on " << numSamples
       << (numSamples == 1 ? " sample\n" : " samples\n");
    for (auto [index, name, sums] :
         llvm::enumerate(model.getResultNames(), statistics)) {
      OutputKind kind = metrics.getKind(index, dtypes[index], sums);
      report.outputs.push_back(
          {name, kind, sums, metrics.getHead(index).str()});
      os << name << ": " << sums.describe(kind) << "\n";
    }
    int64_t bytes = model.getExecutable().getWeightBytes();
    int64_t referenceBytes = reference.getExecutable().getWeightBytes();
    os << "weights " << formatBytes(bytes) << ", reference "
       << formatBytes(referenceBytes);
    if (bytes > 0 && bytes < referenceBytes)
      os << llvm::format(" (%.2fx smaller)",
                         static_cast<double>(referenceBytes) / bytes);
    os << "\n";
    return llvm::Error::success();
  }

private:
  const Model &model;
  Model &reference;
  Report &report;
  OutputMetrics metrics;
  std::vector<ErrorSums> statistics;
  SmallVector<qrt_dtype> dtypes;
  size_t numSamples = 0;
};
} // namespace

llvm::Expected<std::unique_ptr<ResultSink>>
createComparison(const Model &model, Model &reference, Report &report) {
  size_t count = model.getResultNames().size();
  size_t referenceCount = reference.getResultNames().size();
  if (count != referenceCount)
    return llvm::createStringError("the number of results is " + Twine(count) +
                                   " in '" + model.getPath() + "', but " +
                                   Twine(referenceCount) + " in '" +
                                   reference.getPath() + "'");
  return std::make_unique<Comparison>(model, reference, report);
}

} // namespace mlir::qgraph
