//===- Ascend.cpp - The Ascend runtime under the conformance suite --------===//

#include "qrt/ascend.h"
#include "Target.h"

qrt::test::Target qrt::test::describeTarget() {
  Target target;
  target.calls = QRT_LAYER_CALLS_OF(qrt_ascend);
  target.create = qrt_ascend_context_create;
  target.synchronize = qrt_ascend_synchronize;
  target.upload = qrt_ascend_upload;
  target.download = qrt_ascend_download;
  target.moe = qrt_ascend_moe;
  target.abilities = kInputZeroPoints | kAnyPackedMatrix;
  // The input, the scale, the weight and the product are f16.
  target.floatError = 4 * kF16Roundoff;
  target.convolutionError = kF16Roundoff + 8 * kF32Roundoff;
  return target;
}
