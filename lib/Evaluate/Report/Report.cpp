//===- Report.cpp - Comparing two modules for an embedder -----------------===//

#include "qgraph/Report.h"
#include "Evaluate/Report/Comparison.h"
#include "Formats/InputFiles.h"
#include "Support/Tool.h"

namespace mlir::qgraph {

static llvm::Expected<ReportData> compareModules(ModuleOp modelModule,
                                                 ModuleOp referenceModule,
                                                 const ReportOptions &options) {
  if (modelModule.getContext() != referenceModule.getContext())
    return llvm::createStringError(
        "a report needs both modules in one context");
  ExecutableOptions how;
  how.entry = options.entry;
  how.threads = options.threads;
  FailureOr<CompiledModel> model =
      CompiledModel::compile(modelModule.clone(), options.modelName, how,
                             CompiledModel::Reading::Signature);
  FailureOr<CompiledModel> reference =
      CompiledModel::compile(referenceModule.clone(), options.referenceName,
                             how, CompiledModel::Reading::Graph);
  if (failed(model) || failed(reference))
    return makeReportedError();

  const Executable &executable = model->getExecutable();
  std::unique_ptr<SampleReader> samples;
  if (llvm::Error error = SampleReader::open(getSamplesOf(executable.getEntry(),
                                                          options.samples),
                                             executable.getInputs())
                              .moveInto(samples))
    return error;
  std::unique_ptr<Comparison> comparison;
  if (llvm::Error error =
          Comparison::create(*model, *reference).moveInto(comparison))
    return error;
  if (llvm::Error error = comparison->addLayers(
          modelModule.clone(), referenceModule.clone(), options.threads,
          options.target, /*timesLayers=*/true))
    return error;
  for (size_t index : llvm::seq(samples->size())) {
    llvm::Expected<Sample> sample = samples->read(index);
    if (!sample)
      return sample.takeError();
    llvm::Expected<SmallVector<HostTensor>> results = model->run(*sample);
    if (!results)
      return results.takeError();
    if (llvm::Error error = comparison->add(*sample, *results))
      return error;
  }
  return comparison->finish();
}

FailureOr<Report> Report::compare(ModuleOp model, ModuleOp reference,
                                  const ReportOptions &options) {
  llvm::Expected<ReportData> data = compareModules(model, reference, options);
  if (!data) {
    // An error without text has been given as a diagnostic.
    if (std::string text = toString(data.takeError()); !text.empty())
      emitError(model.getLoc()) << text;
    return failure();
  }
  if (!data->warning.empty())
    emitWarning(model.getLoc()) << data->warning;
  return Report(std::make_shared<ReportData>(std::move(*data)));
}

void Report::writeHtml(raw_ostream &os) const { writeHtmlReport(os, *data); }
void Report::writeJson(raw_ostream &os) const { writeJsonReport(os, *data); }

} // namespace mlir::qgraph
