//===- Summary.cpp - What --quantize says of its result -------------------===//

#include "Analysis/Constants.h"
#include "Annotate/Annotations.h"
#include "Dialect/Common.h"
#include "Quantize/Search/Trials.h"
#include "Support/Tool.h"
#include "qgraph/Kind.h"
#include "llvm/Support/Format.h"

namespace mlir::qgraph {

std::string describeWorst(const Evaluation &evaluation) {
  if (!evaluation.fault.empty())
    return "it fails on " + evaluation.fault;
  const OutputEvaluation &worst = evaluation.getWorst();
  std::string name = "'" + escapeControls(worst.name) + "'";
  if (worst.sums.broken != 0)
    return name + " is not finite";
  if (worst.kind == OutputKind::Labels)
    return llvm::formatv("{0} has {1:P1} of its labels equal", name,
                         worst.sums.getEqualShare());
  return name + " has " + worst.sums.describe(worst.kind);
}

static int64_t countConstantBytes(func::FuncOp function) {
  DenseSet<Attribute> seen;
  int64_t bytes = 0;
  function.walk([&](arith::ConstantOp op) {
    if (isa<ElementsAttr>(op.getValue()) && seen.insert(op.getValue()).second)
      bytes += int64_t(
          getStoredBytes(op.getValue()).value_or(ArrayRef<char>()).size());
  });
  return bytes;
}

/// Of the multiply-adds of the products, those of two integers.
static double measureIntegerShare(Trials &trials, ModuleOp quantized) {
  llvm::StringSet<> integers;
  for (const Layer &layer : findLayers(quantized))
    if (isProduct(layer) && isDequantized(layer.operands[0].get()) &&
        isDequantized(layer.operands[1].get()))
      integers.insert(layer.name);
  double all = 0, share = 0;
  func::FuncOp function = trials.getFunction();
  for (const Layer &layer : trials.getLayers()) {
    if (!isProduct(layer) || !function->isAncestor(layer.anchor))
      continue;
    double operations = trials.getWork().countOperations(layer);
    all += operations;
    share += integers.contains(layer.name) ? operations : 0;
  }
  return all == 0 ? 0 : share / all;
}

static void listWidened(raw_ostream &os, std::vector<WidenedLayer> widened) {
  llvm::sort(widened, [](const WidenedLayer &a, const WidenedLayer &b) {
    return std::pair(b.errorShare, a.layer) < std::pair(a.errorShare, b.layer);
  });
  for (const WidenedLayer &each : widened)
    os << "\n    " << escapeControls(each.layer->name) << " to " << each.scheme
       << llvm::format(": it caused %.1f%% of the error",
                       100 * each.errorShare);
}

void acceptAndSummarize(Trials &trials, Trial &trial, StringRef note) {
  // The figures are those of the model that is written. The caches' own check
  // says why, if it cannot be run.
  if (trials.getValidationSet().roundCaches(trials.getPipeline().cacheBits)) {
    HeldErrors repeatedLater(trials.getLoc().getContext());
    (void)trials.evaluate(trial);
  }
  std::string text;
  llvm::raw_string_ostream os(text);
  size_t samples = trials.getValidationSet().getSamples().size();
  os << "checked ";
  if (!trials.getPipeline().skippedFunctions.empty())
    os << "'" << escapeControls(trials.getSource().getName()) << "' ";
  os << "on " << samples << (samples == 1 ? " sample" : " samples") << "\n  "
     << (trial.evaluation.outputs.size() == 1 ? "" : "the worst output: ")
     << describeWorst(trial.evaluation) << "\n  weights "
     << formatBytes(trial.evaluation.weightBytes) << ", from "
     << formatBytes(countConstantBytes(trials.getSource()))
     << llvm::format("; %.1f%% of the multiply-adds in integers",
                     100 * measureIntegerShare(trials, *trial.module));
  if (!trial.widened.empty() && trial.widened.front().groupBits.empty()) {
    os << "\n  widened " << trial.widened.size() << " of "
       << trials.getTunableLayers().size() << " layers:";
    listWidened(os, trial.widened);
  }
  if (!note.empty())
    os << "\n  " << note;
  trials.accept(trial);
  emitRemark(trials.getLoc(), text);
}

} // namespace mlir::qgraph
