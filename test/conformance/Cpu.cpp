//===- Cpu.cpp - The CPU runtime under the conformance suite --------------===//

#include "Target.h"

qrt::test::Target qrt::test::describeTarget() {
  Target target;
  target.calls = QRT_LAYER_CALLS_OF(qrt_cpu);
  target.create = [](const qrt_device_options *, qrt_context **context) {
    return qrt_cpu_context_create(nullptr, context);
  };
  target.moe = qrt_cpu_moe;
  target.weightQuantize = qrt_cpu_weight_quantize;
  target.abilities = kEverything;
  target.floatError = 64 * kF32Roundoff;
  return target;
}
