//===- Registries.cpp - The registries of kinds, matchers and annotators --===//

#include "Layers/Builtin.h"
#include "Layers/Validity.h"

MLIR_DEFINE_EXPLICIT_TYPE_ID(mlir::qgraph::AnnotatorRegistry)
MLIR_DEFINE_EXPLICIT_TYPE_ID(mlir::qgraph::KindRegistry)
MLIR_DEFINE_EXPLICIT_TYPE_ID(mlir::qgraph::MatcherRegistry)

namespace mlir::qgraph {

KindRegistry::KindRegistry() {
  for (auto *addKinds :
       {addArithmeticKinds, addAttentionKind, addContractionKinds,
        addConvolutionKinds, addEmbeddingKind, addExpertsKind, addFunctionKinds,
        addMovementKinds, addPoolKinds, addResamplingKinds, addSoftmaxKind})
    addKinds(*this);
}

MatcherRegistry::MatcherRegistry() {
  // The latest matcher that accepts an op wins, so the more special come last.
  for (auto *matcher :
       {matchPool, matchWholeProduct, matchFunction, matchArithmetic,
        matchExperts, matchSoftmax, matchGather, matchNearest, matchEmbedding,
        matchConcat, matchBilinear})
    add(matcher);
}

/// The form that passes rely on for such traits, if the traits lack it.
static StringRef findMissingForm(const KindTraits &traits) {
  CanonicalForm form = traits.form.value_or(CanonicalForm{0, 0, 0});
  bool isWeighted = form.activations == 1 && form.weightRank >= 2;
  bool hasTwoInputs = form.activations == 2 && form.weightRank == 0;
  if (traits.hasWindow && form.rank != 4)
    return "activations of rank 4";
  if (traits.computation == Computation::Product && !isWeighted &&
      !(hasTwoInputs && form.rank == 3))
    return "an activation and a weight, or two activations of rank 3";
  if (traits.computation == Computation::Lookup &&
      (form.activations != 0 || form.weightRank != 2))
    return "only a weight, of rank 2";
  if (traits.computation == Computation::Sum && !hasTwoInputs)
    return "two activations";
  return "";
}

llvm::Error KindRegistry::add(StringRef kind, KindTraits traits) {
  if (kind.empty())
    return llvm::createStringError("a kind needs a name");
  if (StringRef form = findMissingForm(traits); !form.empty())
    return llvm::createStringError("kind '" + kind + "' needs a form with " +
                                   form);
  if (!kinds.try_emplace(kind, std::move(traits)).second)
    return llvm::createStringError("kind '" + kind + "' is already registered");
  return llvm::Error::success();
}

void KindRegistry::overrideAnnotator(StringRef kind, Annotator annotator) {
  kinds[kind].annotator = std::move(annotator);
  kinds[kind].ignoresNeighbours = true;
}

const KindTraits &KindRegistry::lookup(StringRef kind) const {
  auto found = kinds.find(kind);
  return found == kinds.end() ? unknown : found->second;
}

void MatcherRegistry::add(Matcher matcher) {
  if (matcher)
    matchers.push_back(std::move(matcher));
  else
    hasRefused = true;
}

LogicalResult MatcherRegistry::verify(Location loc) const {
  if (hasRefused)
    return emitError(loc) << "MatcherRegistry::add was given an empty matcher";
  return success();
}

std::optional<Layer> MatcherRegistry::match(Operation *op) const {
  for (const Matcher &matcher : llvm::reverse(matchers))
    if (std::optional<Layer> layer = matcher(op))
      return succeeded(verifyMatch(op, *layer)) ? std::move(*layer) : Layer();
  return std::nullopt;
}

void AnnotatorRegistry::add(StringRef kind, Annotator annotator) {
  if (kind.empty())
    mistake = "no kind";
  else if (!annotator)
    mistake = "an empty annotator for '" + kind.str() + "'";
  else
    getRegistry<KindRegistry>(context).overrideAnnotator(kind,
                                                         std::move(annotator));
}

LogicalResult AnnotatorRegistry::verify(Location loc) const {
  if (mistake.empty())
    return success();
  return emitError(loc) << "AnnotatorRegistry::add was given " << mistake;
}

} // namespace mlir::qgraph
