//===- AlgorithmPasses.cpp - A pass for each algorithm --------------------===//

#include "Algorithms/Algorithms.h"
#include "Calibrate/Sampling.h"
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
template <typename Base>
struct AlgorithmPass : Base {
  using Base::Base;

  void apply(const Algorithm &algorithm, const Sampling &sampling = {},
             const Quantizer &quantizer = {}) {
    std::any statistics;
    if (failed(runAlgorithm(algorithm, this->getOperation(), quantizer,
                            sampling, statistics)))
      this->signalPassFailure();
  }
};

template <typename Base>
struct SamplingPass : AlgorithmPass<Base> {
  using AlgorithmPass<Base>::AlgorithmPass;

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

/// Its algorithm asks which specs the layers will get.
template <typename Base>
struct ScalingPass : SamplingPass<Base> {
  using SamplingPass<Base>::SamplingPass;
  template <typename To, typename From>
  friend To qgraph::getAnnotateOptions(const From &);

  LogicalResult initialize(MLIRContext *context) override {
    if (failed(SamplingPass<Base>::initialize(context)))
      return failure();
    return claimFiles(context, reading("the recipe", {this->recipe}));
  }

  void scale(const Algorithm &algorithm) {
    ModuleOp module = this->getOperation();
    FailureOr<Recipe> recipe = readRecipeIfAny(module, this->recipe);
    if (failed(recipe))
      return this->signalPassFailure();
    FailureOr<Quantizer> quantizer =
        createQuantizer(module, getAnnotateOptions(*this), *recipe);
    if (failed(quantizer))
      return this->signalPassFailure();
    this->apply(algorithm, this->getSampling(), *quantizer);
  }
};

struct EqualizePass : AlgorithmPass<impl::QuantEqualizeBase<EqualizePass>> {
  void runOnOperation() override { apply(createEqualization()); }
};

struct SmoothPass : ScalingPass<impl::QuantSmoothBase<SmoothPass>> {
  using ScalingPass::ScalingPass;
  void runOnOperation() override { scale(createSmoothQuant(perToken)); }
};

struct AwqPass : ScalingPass<impl::QuantAwqBase<AwqPass>> {
  using ScalingPass::ScalingPass;
  void runOnOperation() override { scale(createAwq()); }
};

struct ClipPass : AlgorithmPass<impl::QuantClipBase<ClipPass>> {
  void runOnOperation() override { apply(createClipping()); }
};

struct GptqPass : SamplingPass<impl::QuantGptqBase<GptqPass>> {
  using SamplingPass::SamplingPass;
  void runOnOperation() override { apply(createGptq(permute), getSampling()); }
};

struct CorrectBiasPass
    : SamplingPass<impl::QuantCorrectBiasBase<CorrectBiasPass>> {
  using SamplingPass::SamplingPass;
  void runOnOperation() override {
    apply(createBiasCorrection(), getSampling());
  }
};
} // namespace

} // namespace mlir::qgraph
