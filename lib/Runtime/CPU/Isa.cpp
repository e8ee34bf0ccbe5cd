//===- Isa.cpp - Choice of the instruction set ----------------------------===//

#include "CPU/Isa.h"

#include <cstdio>
#include <cstdlib>
#include <iterator>
#include <strings.h>

#ifdef QRT_X86_KERNELS
#include <cpuid.h>
#endif
#ifdef QRT_ARM_KERNELS
#include <asm/hwcap.h>
#include <sys/auxv.h>
#endif

using namespace qrt::cpu;

#ifdef QRT_X86_KERNELS
// Not every compiler's __builtin_cpu_supports knows F16C and AVX-VNNI.
static bool hasAvx2() {
  __builtin_cpu_init();
  unsigned eax, ebx, ecx, edx;
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
         __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_F16C);
}

static bool hasAvxVnni() {
  unsigned eax, ebx, ecx, edx;
  return hasAvx2() && __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) &&
         (eax & bit_AVXVNNI);
}

static bool hasAvx512Vnni() {
  return hasAvx2() && __builtin_cpu_supports("avx512vnni") &&
         __builtin_cpu_supports("avx512bw") &&
         __builtin_cpu_supports("avx512dq") &&
         __builtin_cpu_supports("avx512vl");
}
#endif

#ifdef QRT_ARM_KERNELS
static bool hasNeonDot() { return getauxval(AT_HWCAP) & HWCAP_ASIMDDP; }

static bool hasNeonI8mm() {
  return hasNeonDot() && (getauxval(AT_HWCAP2) & HWCAP2_I8MM);
}
#endif

static bool always() { return true; }

/// The first supported entry wins.
static constexpr Isa kIsas[] = {
#ifdef QRT_X86_KERNELS
    {"avx512vnni", hasAvx512Vnni, &kAvx512VnniKernels},
    {"avxvnni", hasAvxVnni, &kAvxVnniKernels},
    {"avx2", hasAvx2, &kAvx2Kernels},
#endif
#ifdef QRT_ARM_KERNELS
    {"neoni8mm", hasNeonI8mm, &kNeonI8mmKernels},
    {"neondot", hasNeonDot, &kNeonDotKernels},
#endif
    {"portable", always, &kPortableKernels}};

const Isa &qrt::cpu::portableIsa() { return *std::rbegin(kIsas); }

qrt_status qrt::cpu::selectIsa(qrt_context &context, const Isa *&selected) {
  const char *request = std::getenv("QRT_ISA");
  bool isKnown = false;
  char choices[128] = "";
  int length = 0;
  for (const Isa &isa : kIsas) {
    bool matches = !request || !*request || strcasecmp(request, isa.name) == 0;
    isKnown |= matches;
    if (!isa.isSupported())
      continue;
    if (matches) {
      selected = &isa;
      return QRT_OK;
    }
    length += std::snprintf(choices + length, sizeof(choices) - length, "%s%s",
                            length ? ", " : "", isa.name);
  }
  return context.fail(
      isKnown ? QRT_UNSUPPORTED : QRT_INVALID_ARGUMENT,
      "%s instruction set '%s' in QRT_ISA; this CPU supports: %s",
      isKnown ? "unsupported" : "unknown", request, choices);
}
