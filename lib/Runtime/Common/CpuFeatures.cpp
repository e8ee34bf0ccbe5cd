//===- CpuFeatures.cpp - What this CPU can run ----------------------------===//

#include "Common/CpuFeatures.h"

#ifdef __x86_64__
#include <cpuid.h>
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

using namespace qrt;

#ifdef __x86_64__
static bool isReported(const CpuFeature &feature) {
  unsigned words[4];
  return __get_cpuid_count(feature.leaf, feature.subleaf, &words[0], &words[1],
                           &words[2], &words[3]) &&
         (words[feature.word] & feature.mask);
}

static bool isSupported(const CpuFeature &feature) {
  uint32_t saved = 0;
  if (isReported({"osxsave", 1, 0, CpuFeature::Ecx, bit_OSXSAVE}))
    asm volatile("xgetbv" : "=a"(saved) : "c"(0) : "edx");
  return isReported(feature) && (feature.state & ~saved) == 0;
}
#elif defined(__aarch64__) && defined(__linux__)
static bool isSupported(const CpuFeature &feature) {
  return getauxval(feature.word == 1 ? AT_HWCAP : AT_HWCAP2) & feature.mask;
}
#else
static bool isSupported(const CpuFeature &) { return false; }
#endif

const char *qrt::findMissingFeature(CpuFeatureSet features) {
  for (const CpuFeature &feature : kCpuFeatures) {
    if ((features & 1) && !isSupported(feature))
      return feature.name;
    features >>= 1;
  }
  return nullptr;
}
