//===- Layer.h - A layer with weights on a device ---------------*- C++ -*-===//

#ifndef QRT_CUDA_LAYER_H
#define QRT_CUDA_LAYER_H

#include "CUDA/Kernels/Experts.h"
#include "Common/PackedChecks.h"

namespace qrt::cuda {

struct Layer : PreparedLayer {
  // What Common/EntryPoints.inc calls.
  qrt_status prepare(Context &context, const DenseSource &source);
  qrt_status prepare(Context &context, const PackedSource &source);
  /// A linear layer runs as a convolution of one-pixel images.
  qrt_status runLinear(Context &context, const LayerCall &call) const {
    return runConv2d(context, call);
  }
  qrt_status runConv2d(Context &context, const LayerCall &call) const;
  qrt_status runPacked(Context &context, const LayerCall &call) const;
  /// Gives these rows of the weights. Null `indices` stand for all of them.
  qrt_status readRows(Context &context, const int64_t *indices,
                      const qrt_tensor &output) const;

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

inline Results makeResults(const LayerSpec &spec, const qrt_tensor *residual,
                           const qrt_tensor *output) {
  return {makeEpilogue(spec.epilogue, spec.rounding), dataOf(residual),
          dataOf(output)};
}

} // namespace qrt::cuda

#endif // QRT_CUDA_LAYER_H
