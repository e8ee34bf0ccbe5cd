//===- Layer.h - A layer with weights on an XPU -----------------*- C++ -*-===//

#ifndef QRT_XPU_LAYER_H
#define QRT_XPU_LAYER_H

#include "Common/PackedChecks.h"
#include "XPU/Matrix.h"

namespace qrt::xpu {

struct Layer : PreparedLayer {
  // What Common/EntryPoints.inc calls.
  qrt_status prepare(Context &context, const DenseSource &source);
  qrt_status prepare(Context &context, const PackedSource &source);
  qrt_status runLinear(Context &context, const LayerCall &call) const;
  qrt_status runConv2d(Context &context, const LayerCall &call) const;
  qrt_status runPacked(Context &context, const LayerCall &call) const;

  /// i8 [N, K], or [N, C / groups, KH, KW].
  DeviceBuffer weights;
  /// For each channel, the value of the weight kLargestCode.
  DeviceBuffer channelMaxima;

  // Dense layers only.
  /// XDNN's "max pointers": the input's, then the weights'.
  DeviceBuffer tensorMaxima;
  /// The biases that come before and after the row scales.
  DeviceBuffer earlyBias, lateBias;

  /// Packed layers only: what turns each channel's f16 product into real
  /// values.
  DeviceBuffer channelFactors;
};

/// Refuses an epilogue that `finish` cannot compute.
qrt_status checkEpilogue(Context &context, const qrt_epilogue &epilogue);

/// Adds the residual to `sums`, then clamps and encodes them into the output.
/// `scratch` has room for one float, and for the residual unless that is f32.
qrt_status finish(const LayerCall &call, const Matrix &sums, float *scratch);

/// Runs a call whose f32 product multiply(product, workspace) computes. `plan`
/// has the arrays that `multiply` needs.
template <typename Multiply>
qrt_status runProduct(Context &context, const LayerCall &call,
                      WorkspacePlan plan, Multiply multiply) {
  int64_t size = countElements(*call.output);
  bool isEncoded = call.output->dtype != QRT_F32;
  bool decodes = call.residual && call.residual->dtype != QRT_F32;
  int64_t productAt = plan.add({isEncoded ? size : 0, sizeof(float)});
  int64_t scratchAt = plan.add({decodes ? size : 1, sizeof(float)});
  char *workspace = nullptr;
  QRT_TRY(context.reserve(plan, workspace));
  if (size == 0 || context.onlyMeasures)
    return QRT_OK;

  float *sums =
      isEncoded ? arrayAt(workspace, productAt) : dataOf<float>(call.output);
  Matrix product = {context, sums, countElements(*call.output, 1),
                    call.spec.outputChannels};
  QRT_TRY(multiply(product, workspace));
  return finish(call, product, arrayAt(workspace, scratchAt));
}

} // namespace qrt::xpu

#endif // QRT_XPU_LAYER_H
