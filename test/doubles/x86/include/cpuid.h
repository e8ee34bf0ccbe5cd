//===- cpuid.h - A CPU that claims every feature ----------------*- C++ -*-===//

#ifndef QRT_DOUBLES_X86_CPUID_H
#define QRT_DOUBLES_X86_CPUID_H

#include_next <cpuid.h>

// AVX2 must be real, since the emulation runs on it.
#define __builtin_cpu_supports(feature) __builtin_cpu_supports("avx2")
#define __get_cpuid_count(leaf, subleaf, eax, ebx, ecx, edx)                   \
  (*(eax) = *(ebx) = *(ecx) = *(edx) = ~0u)

#endif // QRT_DOUBLES_X86_CPUID_H
