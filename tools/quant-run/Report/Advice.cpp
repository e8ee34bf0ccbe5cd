//===- Advice.cpp - Recipe rules for the worst layers ---------------------===//

#include "Report.h"

#include "Annotate/Recipe.h"
#include "Dialect/Common.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/Format.h"

namespace mlir::qgraph {

namespace {
struct Suspect {
  const ReportedLayer *layer;
  /// Its own, and the part of that which its rounded inputs cause.
  double loss, lossOfInputs;
  /// The KL, if that is what sets the loss.
  std::optional<double> divergence;
};
} // namespace

/// A layer that gives logits is judged as they are.
static Suspect assess(const Report &report, const ReportedLayer &layer) {
  Suspect suspect{&layer, layer.own->noise / layer.own->signal,
                  layer.ownOfInputs->noise / layer.own->signal, std::nullopt};
  if (!layer.ownScores ||
      llvm::none_of(report.outputs, [&](const ReportedOutput &output) {
        return output.kind == OutputKind::Logits && output.head == layer.name;
      }))
    return suspect;
  const ErrorSums &own = *layer.ownScores;
  if (own.getLoss(OutputKind::Logits) == own.getLoss(OutputKind::Values))
    return suspect;
  return {&layer, own.getLoss(OutputKind::Logits),
          layer.scoresOfInputs->getLoss(OutputKind::Logits),
          own.getDivergence()};
}

/// The cheapest setting that removes most of the layer's own error.
static StringRef chooseSetting(const Report &report, const Suspect &suspect) {
  constexpr double kMost = 0.75;
  const ReportedLayer &layer = *suspect.layer;
  const Widths &widths = layer.widths;
  double inputShare = suspect.lossOfInputs / suspect.loss;
  if (widths.weight != 0 && widths.weight < 8 && inputShare <= 1 - kMost)
    return widths.isDynamic ? "scheme: W8A8_DYNAMIC"
           : widths.input   ? "scheme: W8A8"
                            : "scheme: W8A16";
  // More bits over the same range clip just as much.
  bool clips = llvm::any_of(layer.ranges, [&](size_t index) {
    const ReportedRange &range = report.ranges[index];
    return range.clippingNoise > (1 - kMost) * range.noise;
  });
  // A 16-bit matmul is no faster than f32.
  if (widths.input == 8 && !widths.isDynamic && widths.weight != 0 &&
      inputShare >= kMost && !clips)
    return "scheme: A16W8";
  return "keep-float: true";
}

static std::string suggestRules(const Report &report) {
  constexpr size_t kMaxRules = 3;
  constexpr double kLeastShareOfWorst = 0.1;
  std::vector<Suspect> worst;
  for (const ReportedLayer &layer : report.layers)
    if (layer.ownOfInputs && layer.scheme != "FLOAT" && layer.own->noise > 0)
      if (!std::isnan(layer.own->getSqnr()))
        worst.push_back(assess(report, layer));
  llvm::sort(worst, [](const Suspect &a, const Suspect &b) {
    return std::pair(b.loss, a.layer) < std::pair(a.loss, b.layer);
  });
  std::string text;
  llvm::raw_string_ostream os(text);
  for (const Suspect &suspect : ArrayRef(worst).take_front(kMaxRules)) {
    if (suspect.loss < kLeastShareOfWorst * worst.front().loss)
      break;
    os << "  - name: " << quoteForYaml(getGlobOf(suspect.layer->name))
       << llvm::format("  # own SQNR %.1f dB", suspect.layer->own->getSqnr());
    if (suspect.divergence)
      os << llvm::format(", KL %.3g", *suspect.divergence);
    os << "\n    " << chooseSetting(report, suspect) << "\n";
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

void advise(Report &report) {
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
