//===- Isa.cpp - Choice of the instruction set ----------------------------===//

#include "CPU/Context.h"
#include "Common/CpuFeatures.h"

#include <cstdio>
#include <cstdlib>
#include <strings.h>

using namespace qrt;
using namespace qrt::cpu;

namespace {
struct Isa {
  const char *name;
  CpuFeatureSet needs;
  const Kernels *kernels;
};
} // namespace

/// The first entry that the CPU supports wins.
static constexpr Isa kIsas[] = {
#ifdef QRT_X86_KERNELS
    {"avx512vnni",
     makeFeatureSet({"avx2", "fma", "f16c", "avx512vnni", "avx512bw",
                     "avx512dq", "avx512vl"}),
     &kAvx512VnniKernels},
    {"avxvnni", makeFeatureSet({"avx2", "fma", "f16c", "avxvnni"}),
     &kAvxVnniKernels},
    {"avx2", makeFeatureSet({"avx2", "fma", "f16c"}), &kAvx2Kernels},
#endif
#ifdef QRT_ARM_KERNELS
    {"neoni8mm", makeFeatureSet({"dotprod", "i8mm"}), &kNeonI8mmKernels},
    {"neondot", makeFeatureSet({"dotprod"}), &kNeonDotKernels},
#endif
    {"portable", makeFeatureSet({}), &kPortableKernels}};

qrt_status Context::selectIsa() {
  const char *request = std::getenv("QRT_ISA");
  bool isKnown = false;
  char choices[128] = "";
  int length = 0;
  for (const Isa &isa : kIsas) {
    bool matches = !request || !*request || strcasecmp(request, isa.name) == 0;
    isKnown |= matches;
    if (findMissingFeature(isa.needs))
      continue;
    if (matches) {
      isaName = isa.name;
      isaKernels = isa.kernels;
      return QRT_OK;
    }
    length += std::snprintf(choices + length, sizeof(choices) - length, "%s%s",
                            length ? ", " : "", isa.name);
  }
  return fail(isKnown ? QRT_UNSUPPORTED : QRT_INVALID_ARGUMENT,
              "%s instruction set '%s' in QRT_ISA; this CPU supports: %s",
              isKnown ? "unsupported" : "unknown", request, choices);
}
