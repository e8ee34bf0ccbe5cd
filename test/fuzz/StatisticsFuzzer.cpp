//===- StatisticsFuzzer.cpp - Fuzzing the reader of statistics ------------===//

#include "Calibrate/Statistics.h"
#include "Harness.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Parser/Parser.h"

#include <random>

using namespace mlir;
using namespace mlir::qgraph;

static constexpr StringLiteral kModel = R"(
#int8 = #qgraph.spec<storage = i8, min = -128, max = 127>
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %a = qgraph.annotate %x as "a" (#int8) : tensor<4xf32>
  %b = qgraph.annotate %a as "b" (#int8) : tensor<4xf32>
  return %b : tensor<4xf32>
})";

static constexpr StringLiteral kObservers[] = {"moving_average", "percentile",
                                               "mse", "entropy", "minmax"};

namespace {
struct Model {
  Model() {
    context.loadDialect<QGraphDialect, func::FuncDialect>();
    module = parseSourceString<ModuleOp>(kModel, &context);
    check(bool(module), "the model parses");
    fingerprint = getFingerprint(*module);
  }

  /// The first site has a min-max observer.
  std::vector<Probe> createProbes(StringRef observer) {
    std::vector<Probe> probes;
    module->walk([&](AnnotateOp op) {
      probes.push_back(
          {op, NumberFormat(),
           cantFail(Observer::create(probes.empty() ? "minmax" : observer))});
    });
    return probes;
  }

  std::string save(MutableArrayRef<Probe> probes) const {
    std::string text;
    llvm::raw_string_ostream os(text);
    writeStatistics(os, fingerprint, probes);
    return text;
  }

  bool merge(StringRef text, MutableArrayRef<Probe> probes) const {
    return !llvm::errorToBool(
        mergeStatistics(writeInput(text), fingerprint, probes));
  }

  MLIRContext context{MLIRContext::Threading::DISABLED};
  OwningOpRef<ModuleOp> module;
  Fingerprint fingerprint;
};
} // namespace

static Model &getModel() {
  static Model model;
  return model;
}

/// A sound file. Half hold only denormals, whose histograms are short.
static std::string generateFile(unsigned seed) {
  std::mt19937 random(seed);
  std::vector<Probe> probes =
      getModel().createProbes(kObservers[random() % std::size(kObservers)]);
  uint32_t mask = random() % 2 ? UINT32_MAX : 0x8000000f;
  for (Probe &probe : probes) {
    for (unsigned batches = random() % 4; batches > 0; --batches) {
      std::vector<float> values(random() % 20);
      for (float &value : values)
        value = llvm::bit_cast<float>(static_cast<uint32_t>(random() & mask));
      probe.observer->observe(values);
    }
  }
  std::string file = getModel().save(probes);
  check(getModel().merge(file, probes), "a saved file is accepted");
  return file;
}

/// The fields of a histogram must agree, which mutation alone rarely achieves.
/// This also supplies the seeds.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size,
                                          size_t maxSize, unsigned seed) {
  if (seed % 64 != 0)
    return LLVMFuzzerMutate(data, size, maxSize);
  std::string file = generateFile(seed).substr(0, maxSize);
  llvm::copy(file, data);
  return file.size();
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  StringRef text = llvm::toStringRef(ArrayRef(data, size));
  // The first observer that the file names, else the last one.
  StringRef observer =
      *llvm::find_if(ArrayRef(kObservers).drop_back(),
                     [&](StringRef name) { return text.contains(name); });
  Model &model = getModel();
  std::vector<Probe> probes = model.createProbes(observer);
  if (!model.merge(text, probes))
    return 0;

  // A second shard may take a count past the limit.
  std::vector<Probe> twice = model.createProbes(observer);
  check(model.merge(model.save(probes), twice), "a saved file is accepted");
  model.merge(text, twice);

  // Samples come after the files.
  Observer &merged = *probes.back().observer;
  if (size % 3 == 0)
    merged.observe({-1.5F, 0.0F, 3.0F});
  NumberFormat format = {/*bits=*/8, -127, 127};
  format.symmetric = size % 2 == 0;
  qgraph::Range range = merged.getRange(format);
  check(std::isfinite(range.low) && std::isfinite(range.high) && !range.empty(),
        "a range is finite and not empty");
  return 0;
}
