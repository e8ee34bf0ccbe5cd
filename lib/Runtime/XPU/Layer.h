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

/// Refuses an epilogue that Results cannot compute.
qrt_status checkEpilogue(Context &context, const qrt_epilogue &epilogue);

/// Takes a call from its f32 product to its output.
class Results {
public:
  /// Adds the arrays that it needs to `plan`.
  Results(Context &context, const LayerSpec &spec, const qrt_tensor *residual,
          const qrt_tensor &output, WorkspacePlan &plan);

  bool isEmpty() const { return rows == 0 || columns == 0; }
  /// Where the product goes.
  Matrix product(char *workspace) const;
  /// Adds the residual to the product, then clamps and encodes it.
  qrt_status finish(char *workspace) const;

  const int64_t rows, columns;

private:
  qrt_status addResidual(const Matrix &sums, float *scratch) const;

  Context &context;
  const LayerSpec &spec;
  const qrt_tensor *residual;
  const qrt_tensor &output;
  int64_t productOffset, scratchOffset;
};

} // namespace qrt::xpu

#endif // QRT_XPU_LAYER_H
