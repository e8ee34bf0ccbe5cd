//===- ComparisonSink.cpp - What --compare and --report give --------------===//

#include "Model.h"
#include "ResultSink.h"

#include "Evaluate/Report/Comparison.h"
#include "Support/OutputFile.h"
#include "Support/Tool.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/WithColor.h"

namespace mlir::qgraph {

static void printComparison(raw_ostream &os, const ReportData &report) {
  os << "compared with " << report.reference.path << " on " << report.numSamples
     << (report.numSamples == 1 ? " sample\n" : " samples\n");
  for (const ReportedOutput &output : report.outputs)
    os << output.name << ": " << output.sums.describe(output.kind) << "\n";
  int64_t bytes = report.model.weightBytes;
  int64_t referenceBytes = report.reference.weightBytes;
  os << "weights " << formatBytes(bytes) << ", reference "
     << formatBytes(referenceBytes);
  if (bytes > 0 && bytes < referenceBytes)
    os << llvm::format(" (%.2fx smaller)",
                       double(referenceBytes) / double(bytes));
  os << "\n";
}

namespace {
class ComparisonSink : public ResultSink {
public:
  llvm::Error open(Model &model, Model &reference,
                   const ReportRequest &request) {
    if (llvm::Error error =
            Comparison::create(model.compiled, reference.compiled)
                .moveInto(comparison);
        error || request.path.empty())
      return error;
    isHtml = request.path.ends_with_insensitive(".html");
    if (llvm::Error error = OutputFile::open(request.path).moveInto(file))
      return error;
    // Each model has a context of its own, and has given up its weights.
    MLIRContext &context = shared.emplace(model.source).context;
    OwningOpRef<ModuleOp> modelCopy = model.source.parse(context);
    OwningOpRef<ModuleOp> referenceCopy = reference.source.parse(context);
    if (!modelCopy || !referenceCopy)
      return makeReportedError();
    return comparison->addLayers(std::move(modelCopy), std::move(referenceCopy),
                                 request.threads, request.target,
                                 request.timesLayers);
  }

  llvm::Error add(const Sample &sample, ArrayRef<HostTensor> results) override {
    return comparison->add(sample, results);
  }

  llvm::Error finish() override {
    const ReportData &report = comparison->finish();
    if (!report.warning.empty())
      llvm::WithColor::warning(llvm::errs(), "quant-run")
          << report.warning << "\n";
    printComparison(llvm::outs(), report);
    if (!file)
      return llvm::Error::success();
    (isHtml ? writeHtmlReport : writeJsonReport)(file->os(), report);
    return file->close();
  }

  llvm::Error commit() override {
    return file ? file->commit() : llvm::Error::success();
  }

private:
  bool isHtml = false;
  std::unique_ptr<OutputFile> file;
  /// The comparison's modules lie in this context.
  std::optional<ModelContext> shared;
  std::unique_ptr<Comparison> comparison;
};
} // namespace

llvm::Expected<std::unique_ptr<ResultSink>>
createComparisonSink(Model &model, Model &reference,
                     const ReportRequest &request) {
  auto sink = std::make_unique<ComparisonSink>();
  if (llvm::Error error = sink->open(model, reference, request))
    return error;
  return sink;
}

} // namespace mlir::qgraph
