//===- Registry.cpp - Algorithms by name ----------------------------------===//

#include "Algorithms/Algorithms.h"
#include "llvm/Support/Regex.h"

MLIR_DEFINE_EXPLICIT_TYPE_ID(mlir::qgraph::AlgorithmRegistry)

namespace mlir::qgraph {

AlgorithmRegistry::AlgorithmRegistry() {
  for (const Algorithm &algorithm :
       {createEqualization(), createSmoothQuant(/*perToken=*/false),
        createSmoothQuant(/*perToken=*/true), createAwq(), createClipping(),
        createGptq(/*permute=*/false), createGptq(/*permute=*/true),
        createBiasCorrection()})
    cantFail(add(algorithm));
}

llvm::Error AlgorithmRegistry::add(Algorithm algorithm) {
  auto refuse = [&](const Twine &problem) {
    return llvm::createStringError("algorithm '" + algorithm.name + "' " +
                                   problem);
  };
  if (!llvm::Regex("^[a-z][a-z0-9:-]*$").match(algorithm.name) ||
      algorithm.name == "none")
    return refuse("needs another name: not none, but a lower-case letter and "
                  "then such letters, digits, '-' or ':'");
  if (lookup(algorithm.name))
    return refuse("is already registered");
  if (!algorithm.stage || !algorithm.run)
    return refuse("needs both a stage and a function to run");
  if (algorithm.invalidatesStatistics &&
      algorithm.stage != Algorithm::Stage::AfterAnnotate)
    return refuse("invalidates statistics, so its stage must be AfterAnnotate");
  if (!algorithm.replaces.empty() && !lookup(algorithm.replaces))
    return refuse("replaces '" + algorithm.replaces + "', which is unknown");
  algorithms.push_back(std::move(algorithm));
  return llvm::Error::success();
}

const Algorithm *AlgorithmRegistry::lookup(StringRef name) const {
  std::string spelling = name.lower();
  llvm::replace(spelling, '_', '-');
  for (const Algorithm &algorithm : algorithms)
    if (algorithm.name == spelling)
      return &algorithm;
  return nullptr;
}

} // namespace mlir::qgraph
