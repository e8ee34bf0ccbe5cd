//===- quant-run.cpp - Run, compare and time models -----------------------===//

#include "Model.h"
#include "ResultSink.h"

#include "Execution/Profile.h"
#include "Formats/InputFiles.h"
#include "Support/FileClaims.h"
#include "Support/OutputFile.h"
#include "Support/Progress.h"
#include "Support/Tool.h"
#include "qgraph/Target.h"
#include "llvm/Support/CommandLine.h"

using namespace mlir;
using namespace mlir::qgraph;
namespace cl = llvm::cl;

namespace {
struct Options {
  cl::OptionCategory category{"quant-run options"};
  cl::opt<std::string> model{cl::Positional, cl::Required, cl::desc("<model>"),
                             cl::cat(category)};
  cl::opt<std::string> input{
      "input",
      cl::desc("Samples: a .npy, .npz or .safetensors file, or a folder"),
      cl::value_desc("path"), cl::cat(category)};
  cl::opt<std::string> output{
      "output",
      cl::desc("Results: a .npy, .npz or .safetensors file, or a folder/"),
      cl::value_desc("path"), cl::cat(category)};
  cl::opt<std::string> target{"target", cl::desc("Where to run (default: cpu)"),
                              cl::init("cpu"), cl::value_desc("name"),
                              cl::cat(category)};
  cl::opt<std::string> fallback{
      "fallback", cl::desc("Where to run the layers that the target cannot"),
      cl::value_desc("cpu"), cl::cat(category)};
  cl::opt<int> device{"device", cl::desc("Number of the device (default: 0)"),
                      cl::value_desc("N"), cl::cat(category)};
  cl::opt<int> threads{
      "threads", cl::desc("Number of threads (default: every available CPU)"),
      cl::init(0), cl::cat(category)};
  cl::opt<std::string> entry{
      "entry",
      cl::desc("Function to run (default: the only public one, else main)"),
      cl::value_desc("name"), cl::cat(category)};
  cl::opt<std::string> compare{
      "compare", cl::desc("Print error and size against this model"),
      cl::value_desc("model"), cl::cat(category)};
  cl::opt<std::string> report{
      "report",
      cl::desc("With --compare: each layer's error, as .html or .json"),
      cl::value_desc("path"), cl::cat(category)};
  cl::opt<bool> benchmark{"benchmark", cl::desc("Time the first sample"),
                          cl::cat(category)};
  cl::opt<bool> profile{"profile",
                        cl::desc("Time each layer and generated kernel"),
                        cl::cat(category)};
  cl::opt<bool> benchmarkBlocks{
      "benchmark-blocks",
      cl::desc("Time as many runs as each line of stdin asks for"),
      cl::cat(category)};

  bool runsOnHost() const {
    return TargetRegistry().getRuntimeKind(target) == RuntimeKind::Host;
  }
};

/// The samples of `--input`, or one empty sample for a model without arguments.
struct Inputs {
  std::unique_ptr<SampleReader> reader;

  size_t size() const { return reader ? reader->size() : 1; }
  llvm::Expected<Sample> read(size_t index) const {
    if (reader)
      return reader->read(index);
    return Sample{{}, "its only run"};
  }
};

using Sinks = std::vector<std::unique_ptr<ResultSink>>;
} // namespace

static llvm::Error checkOptions(const Options &options) {
  constexpr int kMaxThreads = 1024;
  if (options.threads < 0 || options.threads > kMaxThreads)
    return llvm::createStringError("expected --threads in [0, " +
                                   Twine(kMaxThreads) + "], but got " +
                                   Twine(options.threads.getValue()));
  for (const cl::opt<std::string> *path :
       {&options.input, &options.output, &options.compare, &options.report})
    if (path->getNumOccurrences() > 0 && path->empty())
      return llvm::createStringError("--" + path->ArgStr + " needs a path");
  if (!options.report.empty()) {
    if (options.compare.empty())
      return llvm::createStringError(
          "--report needs --compare, with the model from before quantization");
    if (StringRef path = options.report; !path.ends_with_insensitive(".html") &&
                                         !path.ends_with_insensitive(".json"))
      return llvm::createStringError(
          "expected --report to end in .html or .json, but got '" + path + "'");
  }
  bool printsReport = options.benchmark || !options.compare.empty();
  if (options.benchmarkBlocks && (printsReport || !options.output.empty()))
    return llvm::createStringError("--benchmark-blocks cannot be combined with "
                                   "--benchmark, --compare or --output");
  if (options.profile && (printsReport || options.benchmarkBlocks ||
                          options.output == "-" || !options.runsOnHost()))
    return llvm::createStringError(
        "--profile needs the CPU target, and cannot be combined with "
        "--benchmark, --compare or --output=-");
  if (options.output == "-" && printsReport)
    return llvm::createStringError("--output=- cannot share standard output "
                                   "with --benchmark or --compare");
  return llvm::Error::success();
}

static llvm::Expected<std::unique_ptr<Model>>
loadModel(StringRef path, ExecutableOptions options,
          CompiledModel::Reading reading) {
  llvm::Expected<ModelSource> source = ModelSource::load(path);
  if (!source)
    return source.takeError();
  auto model = std::make_unique<Model>(std::move(*source));
  options.source = &model->source;
  OwningOpRef<ModuleOp> module = model->source.parse(model->own.context);
  if (!module)
    return makeReportedError();
  FailureOr<CompiledModel> compiled =
      CompiledModel::compile(std::move(module), path, options, reading);
  if (failed(compiled))
    return makeReportedError();
  model->compiled = std::move(*compiled);
  return model;
}

static llvm::Expected<Inputs> openInputs(StringRef path,
                                         const CompiledModel &model) {
  ArrayRef<TensorSignature> arguments = model.getExecutable().getInputs();
  Inputs inputs;
  if (!path.empty()) {
    if (llvm::Error error =
            SampleReader::open(
                getSamplesOf(model.getExecutable().getEntry(), path), arguments)
                .moveInto(inputs.reader))
      return error;
  } else if (!arguments.empty()) {
    std::string types;
    for (const TensorSignature &argument : arguments)
      types += (types.empty() ? "" : ", ") +
               (argument.name.empty() ? "" : argument.name + ": ") +
               formatType(argument.dtype, argument.shape);
    return llvm::createStringError("--input is required: '" + model.getName() +
                                   "' takes (" + types + ")");
  }
  return inputs;
}

static llvm::Expected<Sinks> createSinks(const Options &options, Model &model,
                                         Model *reference, size_t numSamples) {
  ArrayRef<std::string> names = model.compiled.getResultNames();
  Sinks sinks;
  if (!options.output.empty())
    if (llvm::Error error =
            createResultWriter(options.output, names, numSamples)
                .moveInto(sinks.emplace_back()))
      return error;
  ReportRequest report{options.report, options.threads, options.target,
                       /*timesLayers=*/options.runsOnHost()};
  if (reference)
    if (llvm::Error error = createComparisonSink(model, *reference, report)
                                .moveInto(sinks.emplace_back()))
      return error;
  if (sinks.empty() && !options.benchmark && !options.benchmarkBlocks &&
      !options.profile)
    sinks.push_back(createResultPrinter(names, numSamples));
  return sinks;
}

static llvm::Error runSamples(CompiledModel &model, const Inputs &inputs,
                              const Sinks &sinks, bool showsProgress) {
  std::optional<Progress> progress;
  if (showsProgress)
    progress.emplace("running", inputs.size());
  for (size_t index = 0; index < inputs.size(); ++index) {
    llvm::Expected<Sample> sample = inputs.read(index);
    if (!sample)
      return sample.takeError();
    llvm::Expected<SmallVector<HostTensor>> results = model.run(*sample);
    if (!results)
      return results.takeError();
    for (const std::unique_ptr<ResultSink> &sink : sinks)
      if (llvm::Error error = sink->add(*sample, *results))
        return error;
    if (progress)
      progress->advance();
  }
  progress.reset();
  for (const std::unique_ptr<ResultSink> &sink : sinks)
    if (llvm::Error error = sink->finish())
      return error;
  return llvm::Error::success();
}

static llvm::Error runModels(const Options &options, Model &model,
                             Model *reference, Profile &profile) {
  CompiledModel &compiled = model.compiled;
  llvm::Expected<Inputs> inputs = openInputs(options.input, compiled);
  if (!inputs)
    return inputs.takeError();
  llvm::Expected<Sinks> sinks =
      createSinks(options, model, reference, inputs->size());
  if (!sinks)
    return sinks.takeError();
  // Printed results would run into the line of progress.
  bool showsProgress =
      reference || !options.output.empty() || !llvm::outs().is_displayed();
  if (!sinks->empty())
    if (llvm::Error error =
            runSamples(compiled, *inputs, *sinks, showsProgress))
      return error;

  if (options.benchmark || options.benchmarkBlocks || options.profile) {
    llvm::Expected<Sample> first = inputs->read(0);
    if (!first)
      return first.takeError();
    CompiledModel *baseline = reference ? &reference->compiled : nullptr;
    if (llvm::Error error =
            options.profile     ? printProfile(compiled, profile, *first)
            : options.benchmark ? runBenchmark(compiled, baseline, *first)
                                : serveBenchmarkBlocks(compiled, *first))
      return error;
  }

  if (llvm::Error error = flushStandardOutput())
    return error;
  for (const std::unique_ptr<ResultSink> &sink : *sinks)
    if (llvm::Error error = sink->commit())
      return error;
  return llvm::Error::success();
}

static llvm::Error run(int argc, char **argv) {
  // libLLVM has a hidden option of this name, for link-time optimization.
  if (cl::Option *taken = cl::getRegisteredOptions().lookup("threads"))
    taken->removeArgument();
  Options options;
  cl::HideUnrelatedOptions(options.category);
  cl::ParseCommandLineOptions(argc, argv,
                              "Runs a model at any stage of quantization\n");
  if (llvm::Error error = checkOptions(options))
    return error;
  if (llvm::Error error =
          claimFiles({reading("the model", {options.model, options.compare}),
                      reading("the samples", listSampleFiles(options.input)),
                      writing("--output", {options.output}),
                      writing("--output", listEarlierResults(options.output)),
                      writing("--report", {options.report})}))
    return error;

  ExecutableOptions executableOptions;
  executableOptions.target = options.target;
  executableOptions.fallback = options.fallback;
  executableOptions.entry = options.entry;
  executableOptions.threads = options.threads;
  executableOptions.device = options.device;
  executableOptions.releaseSources = true;
  Profile profile;
  executableOptions.profile = options.profile ? &profile : nullptr;
  std::unique_ptr<Model> model, reference;
  if (llvm::Error error = loadModel(options.model, executableOptions,
                                    CompiledModel::Reading::Signature)
                              .moveInto(model))
    return error;
  // An accelerator's errors would otherwise be in the reference too.
  if (TargetRegistry().getRuntimeKind(options.target) ==
      RuntimeKind::Accelerator) {
    executableOptions.target = ExecutableOptions().target;
    executableOptions.device = 0;
  }
  if (!options.compare.empty())
    if (llvm::Error error = loadModel(options.compare, executableOptions,
                                      CompiledModel::Reading::Graph)
                                .moveInto(reference))
      return error;
  return runModels(options, *model, reference.get(), profile);
}

int main(int argc, char **argv) {
  return runTool(argc, argv, "quant-run", [&] { return run(argc, argv); });
}
