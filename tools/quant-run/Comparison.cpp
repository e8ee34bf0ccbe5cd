//===- Comparison.cpp - The error of a model against another --------------===//

#include "Model.h"
#include "Report/Report.h"
#include "ResultSink.h"

#include "Formats/ElementType.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/WithColor.h"

#include <cmath>

namespace mlir::qgraph {

namespace {
/// Running sums over all elements of one result, in all samples.
class ErrorStatistics {
public:
  void add(const HostTensor &actual, const HostTensor &expected) {
    ElementType actualType = ElementType::get(actual.dtype);
    ElementType expectedType = ElementType::get(expected.dtype);
    StringRef actualBytes = getBytes(actual),
              expectedBytes = getBytes(expected);
    int64_t count = getNumElements(actual.shape);
    int64_t rowSize = getRowSize(actual.shape);
    for (int64_t begin = 0; begin < count; begin += rowSize) {
      Maximum actualMaximum, expectedMaximum;
      for (int64_t i = begin; i < begin + rowSize; ++i) {
        double x = actualType.load(actualBytes.data() + i * actualType.size);
        double y =
            expectedType.load(expectedBytes.data() + i * expectedType.size);
        actualMaximum.update(x, i);
        expectedMaximum.update(y, i);
        addPair(x, y);
      }
      if (rowSize > 1) {
        ++numRows;
        numAgreeing += actualMaximum.index == expectedMaximum.index;
      }
    }
  }

  bool isFinite() const { return std::isfinite(noise); }
  bool hasFiniteReference() const { return std::isfinite(expectedEnergy); }

  ReportedOutput summarize(StringRef name) const {
    double norms = std::sqrt(actualEnergy) * std::sqrt(expectedEnergy);
    ReportedOutput output = {
        name.str(), Energies{expectedEnergy, noise}.getSqnr(),
        norms == 0 ? noise == 0 : product / norms, std::nullopt};
    if (numRows > 0)
      output.agreement = double(numAgreeing) / double(numRows);
    return output;
  }

  void print(raw_ostream &os, const ReportedOutput &output) const {
    os << output.name
       << llvm::format(": SQNR %.2f dB, cosine %.6f", output.sqnr,
                       output.cosine);
    if (output.agreement)
      os << llvm::format(", top-1 agreement %.1f%% (", 100 * *output.agreement)
         << numAgreeing << "/" << numRows << ")";
  }

private:
  struct Maximum {
    double value = 0;
    int64_t index = -1;

    void update(double candidate, int64_t position) {
      if (index < 0 || candidate > value)
        *this = {candidate, position};
    }
  };

  /// Top-1 looks along the last dimension, ignoring unit dimensions after the
  /// classes, as in NxCx1x1.
  static int64_t getRowSize(ArrayRef<int64_t> shape) {
    while (shape.size() > 2 && shape.back() == 1)
      shape = shape.drop_back();
    return shape.empty() ? 1 : shape.back();
  }

  void addPair(double actual, double expected) {
    // Masked logits are infinite in both models.
    if (std::isinf(actual) && actual == expected)
      return;
    actualEnergy += actual * actual;
    expectedEnergy += expected * expected;
    product += actual * expected;
    noise += (actual - expected) * (actual - expected);
  }

  double actualEnergy = 0;
  double expectedEnergy = 0;
  double product = 0;
  double noise = 0;
  int64_t numRows = 0;
  int64_t numAgreeing = 0;
};
} // namespace

std::string formatBytes(int64_t bytes) {
  if (bytes < 1000)
    return std::to_string(bytes) + " bytes";
  std::string text;
  llvm::raw_string_ostream(text)
      << (bytes < 1'000'000 ? llvm::format("%.1f kB", bytes / 1e3)
                            : llvm::format("%.1f MB", bytes / 1e6));
  return text;
}

namespace {
class Comparison : public ResultSink {
public:
  Comparison(const Model &model, Model &reference, Report &report)
      : model(model), reference(reference), report(report),
        statistics(model.getResultNames().size()) {}

  llvm::Error add(const Sample &sample, ArrayRef<HostTensor> results) override {
    llvm::Expected<SmallVector<HostTensor>> references = reference.run(sample);
    if (!references)
      return references.takeError();
    for (auto [name, sums, actual, expected] : llvm::zip_equal(
             model.getResultNames(), statistics, results, *references)) {
      if (actual.shape != expected.shape)
        return llvm::createStringError(
            sample.description + ": result '" + name + "' has shape " +
            formatShape(actual.shape) + " in '" + model.getPath() + "', but " +
            formatShape(expected.shape) + " in '" + reference.getPath() + "'");
      sums.add(actual, expected);
      if (!sums.isFinite() && report.warning.empty()) {
        report.warning =
            (sample.description + ": result '" + name +
             "' holds NaN or infinity in '" +
             (sums.hasFiniteReference() ? model : reference).getPath() +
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
    for (auto [name, sums] :
         llvm::zip_equal(model.getResultNames(), statistics)) {
      sums.print(os, report.outputs.emplace_back(sums.summarize(name)));
      os << "\n";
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
  std::vector<ErrorStatistics> statistics;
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
