//===- Advice.cpp - Recipe rules for the worst layers ---------------------===//

#include "Annotate/Recipe.h"
#include "Dialect/Common.h"
#include "Evaluate/Report/ReportData.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/Format.h"

namespace mlir::qgraph {

namespace {
/// The error that a layer makes on exact inputs.
struct OwnError {
  const ReportedLayer *layer;
  /// All of it, and the part that its rounded inputs cause.
  double loss, lossOfInputs;
  /// The KL, if that is what sets the loss.
  std::optional<double> divergence;
};
} // namespace

/// A layer that gives logits is measured as they are.
static OwnError measureOwnError(const ReportData &report,
                                const ReportedLayer &layer) {
  OwnError error{&layer, layer.own->noise / layer.own->signal,
                 layer.ownOfInputs->noise / layer.own->signal, std::nullopt};
  if (!layer.ownScores ||
      llvm::none_of(report.outputs, [&](const ReportedOutput &output) {
        return output.kind == OutputKind::Logits && output.head == layer.name;
      }))
    return error;
  const ErrorSums &own = *layer.ownScores;
  if (own.getLoss(OutputKind::Logits) == own.getLoss(OutputKind::Values))
    return error;
  return {&layer, own.getLoss(OutputKind::Logits),
          layer.scoresOfInputs->getLoss(OutputKind::Logits),
          own.getDivergence()};
}

/// The cheapest setting that removes most of the layer's own error. Empty if
/// the target allows none.
static std::string chooseSetting(const ReportData &report,
                                 const OwnError &error) {
  // Where float is no way out, removing half of the error is worth a rule.
  double most = report.allowsFloat ? 0.75 : 0.5;
  const ReportedLayer &layer = *error.layer;
  double inputShare = error.lossOfInputs / error.loss;
  if (!layer.widerWeights.empty() && inputShare <= 1 - most)
    return "scheme: " + layer.widerWeights;
  // More bits over the same range clip just as much.
  bool clips = llvm::any_of(layer.ranges, [&](size_t index) {
    const ReportedRange &range = report.ranges[index];
    return range.clippingNoise > (1 - most) * range.noise;
  });
  if (!layer.widerInputs.empty() && inputShare >= most && !clips)
    return "scheme: " + layer.widerInputs;
  return report.allowsFloat ? "keep-float: true" : "";
}

static std::string suggestRules(const ReportData &report) {
  constexpr size_t kMaxRules = 3;
  constexpr double kLeastShareOfWorst = 0.1;
  std::vector<OwnError> worst;
  for (const ReportedLayer &layer : report.layers)
    if (layer.ownOfInputs && layer.isQuantized && layer.own->noise > 0)
      if (!std::isnan(layer.own->getSqnr()))
        worst.push_back(measureOwnError(report, layer));
  llvm::erase_if(worst, [&](const OwnError &error) {
    return chooseSetting(report, error).empty();
  });
  llvm::sort(worst, [](const OwnError &a, const OwnError &b) {
    return std::pair(b.loss, a.layer) < std::pair(a.loss, b.layer);
  });
  std::string text;
  llvm::raw_string_ostream os(text);
  for (const OwnError &error : ArrayRef(worst).take_front(kMaxRules)) {
    if (error.loss < kLeastShareOfWorst * worst.front().loss)
      break;
    os << "  - name: " << quoteForYaml(getGlobOf(error.layer->name))
       << llvm::format("  # own SQNR %.1f dB", error.layer->own->getSqnr());
    if (error.divergence)
      os << llvm::format(", KL %.3g", *error.divergence);
    os << "\n    " << chooseSetting(report, error) << "\n";
  }
  return text.empty() ? text : "rules:\n" + text;
}

/// A layer's own error is a part of its accumulated one. It can only be far
/// larger if the layer's inputs mean something else in the two models.
static bool readsOtherInputs(const ReportedLayer &layer) {
  constexpr double kMargin = 10;
  return layer.own &&
         layer.own->getSqnr() <
             std::min(layer.accumulated->getSqnr() - kMargin, kExactDecibels);
}

void advise(ReportData &report) {
  auto rewritten = llvm::find_if(report.layers, readsOtherInputs);
  if (rewritten == report.layers.end()) {
    report.recipe = suggestRules(report);
    return;
  }
  report.warning =
      "the inputs of layer '" + escapeControls(rewritten->name) +
      "' differ between the models by more than rounding, as after a rewrite "
      "of only one, so the errors of layers mislead and no rules are "
      "suggested; compare with the float model from after that rewrite";
}

} // namespace mlir::qgraph
