//===- Layer.h - A layer with weights on a device ---------------*- C++ -*-===//

#ifndef QRT_CUDA_LAYER_H
#define QRT_CUDA_LAYER_H

#include "CUDA/Kernels/Experts.h"
#include "Common/LayerChecks.h"

namespace qrt::cuda {

struct Layer : qrt_layer {
  /// Checks that `handle` is of this kind, and on the context's device.
  static qrt_status cast(const Context &context, const Checker &check,
                         const qrt_layer *handle, LayerSpec::Kind kind,
                         const Layer *&layer);

  qrt_status checkDevice(const Context &context, const Checker &check) const;
  /// Fills `record` from the other members.
  qrt_status uploadRecord(Context &context);

  ColumnTerms terms() const {
    return {corrections.data<int64_t>(), multipliers.data<float>(),
            bias.data<float>()};
  }

  LayerSpec spec;
  int32_t device = 0;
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
  if (result)
    *result = nullptr;
  return runCall(
      handle, name, [&](Context &context, const Checker &check) -> qrt_status {
        QRT_TRY(check.present("a place for the layer", result));
        QRT_TRY(context.checkNotCapturing());
        std::unique_ptr<Layer> layer(new Layer);
        if (!layer)
          return context.refuse(QRT_OUT_OF_MEMORY, "cannot allocate a layer");
        layer->device = context.device;
        context.skipsWork = false;
        QRT_TRY(fill(context, check, *layer));
        QRT_TRY(layer->uploadRecord(context));
        *result = layer.release();
        if (context.onLayerPrepared)
          context.onLayerPrepared(context.userData);
        return QRT_OK;
      });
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
