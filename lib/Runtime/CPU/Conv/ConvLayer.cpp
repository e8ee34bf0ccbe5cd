//===- ConvLayer.cpp - Convolutions ---------------------------------------===//

#include "CPU/Conv/ConvLayer.h"

using namespace qrt;
using namespace qrt::cpu;

static PanelLayout chooseLayout(const Kernels &kernels, const LayerSpec &spec,
                                const qrt_tensor &weight) {
  int64_t columns = weight.shape[0], height = weight.shape[1],
          width = weight.shape[2], channels = weight.shape[3];
  PanelLayout layout(kernels, spec.input.dtype, weight.dtype);
  layout.isDepthwise =
      spec.groups > 1 && channels == 1 && columns == spec.groups;
  layout.groups = layout.isDepthwise ? 1 : spec.groups;
  layout.groupColumns = columns / layout.groups;
  layout.groupChannels = channels;
  // If a row of the window is contiguous it is one run, so that few channels
  // still fill whole words.
  bool rowIsContiguous = spec.groups == 1 && spec.window.dilation[1] == 1;
  layout.runs = rowIsContiguous ? height : height * width;
  layout.runLength = rowIsContiguous ? width * channels : channels;
  return layout;
}

qrt_status ConvLayer::prepare(Context &context, const DenseSource &source) {
  const qrt_tensor &weight = *source.weight;
  layout = chooseLayout(context.kernels(), spec, weight);
  QRT_TRY(prepareColumns(context, source));
  QRT_TRY(winograd.prepare(context, spec, weight, weights.corrections, layout));
  QRT_TRY(preparePanels(context, weight));
  Gemm gemm = makeGemm(spec, Geometry());
  return sliding.prepare(context, spec.window, weight, gemm);
}

qrt_status ConvLayer::runConv2d(Context &context, const LayerCall &call) const {
  Gemm gemm = makeGemm(call);
  if (winograd.isPreferred(gemm))
    return winograd.run(context, gemm);
  if (!sliding.canRun(call.geometry))
    return runGemm(context, gemm);
  sliding.run(context, gemm);
  return QRT_OK;
}
