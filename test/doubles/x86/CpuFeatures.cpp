//===- CpuFeatures.cpp - A CPU that claims every feature ------------------===//

// The linter has no compile command for this file, and so no include path.
#include "../../../lib/Runtime/Common/CpuFeatures.h"

/// AVX2 must be real, since the emulation runs on it.
const char *qrt::findMissingFeature(CpuFeatureSet features) {
  return features == 0 || __builtin_cpu_supports("avx2") ? nullptr : "avx2";
}
