//===- Layer.h - A layer with weights on a device ---------------*- C++ -*-===//

#ifndef QRT_CUDA_LAYER_H
#define QRT_CUDA_LAYER_H

#include "CUDA/Kernels/Experts.h"
#include "Device/DeviceLayer.h"

namespace qrt::cuda {

struct Layer : DeviceLayer {
  /// Fills `record` from the other members.
  qrt_status uploadRecord(Context &context);

  ColumnTerms terms() const {
    return {corrections.data<int64_t>(), multipliers.data<float>(),
            bias.data<float>()};
  }

  /// Depthwise: [tap][channel]. Other dense layers: a StagedOperand whose batch
  /// is the groups. Packed: the panels.
  DeviceBuffer weights;
  /// The multipliers of a packed layer are its channel scales.
  DeviceBuffer corrections, multipliers, bias;
  /// An Expert, unless the layer is a convolution.
  DeviceBuffer record;

  // Dense layers only.
  bool isDepthwise = false;
  int planes = 1;
  /// Whether every sum with its bias does.
  bool fitsInt32 = true;

  // Packed layers only.
  DeviceBuffer steps, columns;
  PackedMatrix matrix = {};
};

/// The frame of every prepare call: makes a layer and gives
/// fill(context, checker, layer).
template <typename Fill>
qrt_status prepareLayer(qrt_context *handle, const char *name,
                        qrt_layer **result, Fill fill) {
  auto body = [&](Context &context, const Checker &check,
                  Layer &layer) -> qrt_status {
    context.skipsWork = false;
    QRT_TRY(fill(context, check, layer));
    return layer.uploadRecord(context);
  };
  return prepareOnDevice<Context, Layer>(handle, name, result, body);
}

/// Uploads the checked constants of a linear layer or a convolution.
qrt_status uploadDense(Context &context, const qrt_tensor &weight,
                       const qrt_tensor *scales, const qrt_tensor *bias,
                       Layer &layer);

inline Results makeResults(const LayerSpec &spec, const qrt_tensor *residual,
                           const qrt_tensor *output) {
  return {makeEpilogue(spec.epilogue, spec.rounding), dataOf(residual),
          dataOf(output)};
}

} // namespace qrt::cuda

#endif // QRT_CUDA_LAYER_H
