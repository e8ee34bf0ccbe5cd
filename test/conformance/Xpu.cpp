//===- Xpu.cpp - The XPU runtime under the conformance suite --------------===//

#include "qrt/xpu.h"
#include "Target.h"

qrt::test::Target qrt::test::describeTarget() {
  Target target;
  target.calls = QRT_LAYER_CALLS_OF(qrt_xpu);
  target.create = qrt_xpu_context_create;
  target.synchronize = qrt_xpu_synchronize;
  target.upload = qrt_xpu_upload;
  target.download = qrt_xpu_download;
#ifdef QRT_XPU_HAS_XFT
  target.weightQuantize = qrt_xpu_weight_quantize;
#endif
  target.abilities = kConvolutionGroups;
  target.integerError = 16 * kF32Roundoff;
  // The input and the product are f16, and the vendor reduces the input again.
  target.floatError = 3 * kF16Roundoff;
  return target;
}
