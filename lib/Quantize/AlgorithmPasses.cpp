//===- AlgorithmPasses.cpp - A pass for each algorithm --------------------===//

#include "Algorithms/Algorithms.h"
#include "Formats/InputFiles.h"
#include "Passes/Annotate.h"
#include "Support/FileClaims.h"
#include "Support/PassDetail.h"

namespace mlir::qgraph {

#define GEN_PASS_DEF_QUANTAWQ
#define GEN_PASS_DEF_QUANTCLIP
#define GEN_PASS_DEF_QUANTCORRECTBIAS
#define GEN_PASS_DEF_QUANTEQUALIZE
#define GEN_PASS_DEF_QUANTGPTQ
#define GEN_PASS_DEF_QUANTSMOOTH
#include "qgraph/Passes.h.inc"

namespace {
struct EqualizePass : impl::QuantEqualizeBase<EqualizePass> {
  void runOnOperation() override {
    if (failed(equalize(getOperation())))
      signalPassFailure();
  }
};

struct ClipPass : impl::QuantClipBase<ClipPass> {
  void runOnOperation() override {
    if (failed(clipWeights(getOperation())))
      signalPassFailure();
  }
};

template <typename Base>
struct SamplingPass : Base {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    createQuantCalibrate()->getDependentDialects(registry);
  }
  LogicalResult initialize(MLIRContext *context) override {
    return claimFiles(
        context, reading("the samples", listSampleFiles(this->calibration)));
  }
  Sampling getSampling() const {
    return {this->calibration, this->entry, this->threads, this->holdOut};
  }
};

template <typename Base>
struct ScalingPass : SamplingPass<Base> {
  using SamplingPass<Base>::SamplingPass;

  LogicalResult initialize(MLIRContext *context) override {
    if (failed(SamplingPass<Base>::initialize(context)))
      return failure();
    return claimFiles(context, reading("the recipe", {this->recipe}));
  }

  template <typename Algorithm, typename... Flags>
  void scale(Algorithm algorithm, Flags... flags) {
    ModuleOp module = this->getOperation();
    QuantAnnotateOptions options;
    options.scheme = this->scheme;
    options.perChannel = this->perChannel;
    options.groupSize = this->groupSize;
    FailureOr<Recipe> recipe = readRecipeIfAny(module, this->recipe);
    if (failed(recipe))
      return this->signalPassFailure();
    FailureOr<Quantizer> quantizer = createQuantizer(module, options, *recipe);
    if (failed(quantizer) ||
        failed(algorithm(module, *quantizer, this->getSampling(), flags...)))
      this->signalPassFailure();
  }
};

struct SmoothPass : ScalingPass<impl::QuantSmoothBase<SmoothPass>> {
  using ScalingPass::ScalingPass;
  void runOnOperation() override { scale(smoothQuant, perToken.getValue()); }
};

struct AwqPass : ScalingPass<impl::QuantAwqBase<AwqPass>> {
  using ScalingPass::ScalingPass;
  void runOnOperation() override { scale(scaleByAwq); }
};

struct GptqPass : SamplingPass<impl::QuantGptqBase<GptqPass>> {
  using SamplingPass::SamplingPass;
  void runOnOperation() override {
    if (failed(roundByGptq(getOperation(), getSampling(), permute)))
      signalPassFailure();
  }
};

struct CorrectBiasPass
    : SamplingPass<impl::QuantCorrectBiasBase<CorrectBiasPass>> {
  using SamplingPass::SamplingPass;
  void runOnOperation() override {
    llvm::StringMap<InputSums> sums;
    if (failed(correctBiases(getOperation(), getSampling(), sums)))
      signalPassFailure();
  }
};
} // namespace

} // namespace mlir::qgraph
