//===- CpuFeatures.h - What this CPU can run --------------------*- C++ -*-===//
//
// The runtime's one detection of the CPU. It chooses both among the runtime's
// kernels and among the variants of a compiled model.
//
//===----------------------------------------------------------------------===//

#ifndef QRT_COMMON_CPUFEATURES_H
#define QRT_COMMON_CPUFEATURES_H

#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <string_view>

namespace qrt {

#ifndef __aarch64__
struct CpuFeature {
  enum Register { Eax, Ebx, Ecx, Edx };
  /// The registers that the operating system must save, as bits of XCR0.
  enum State { None = 0, Avx = 0x6, Avx512 = 0xe6, Apx = 1 << 19 };

  /// As LLVM spells it.
  const char *name;
  /// Where CPUID reports it.
  uint32_t leaf, subleaf;
  Register word;
  uint32_t mask;
  State state = None;
};

/// The x86-64 extensions that LLVM uses for code without intrinsics.
constexpr CpuFeature kCpuFeatures[] = {
    {"sse3", 1, 0, CpuFeature::Ecx, 1 << 0},
    {"ssse3", 1, 0, CpuFeature::Ecx, 1 << 9},
    {"fma", 1, 0, CpuFeature::Ecx, 1 << 12, CpuFeature::Avx},
    {"sse4.1", 1, 0, CpuFeature::Ecx, 1 << 19},
    {"sse4.2", 1, 0, CpuFeature::Ecx, 1 << 20},
    {"movbe", 1, 0, CpuFeature::Ecx, 1 << 22},
    {"popcnt", 1, 0, CpuFeature::Ecx, 1 << 23},
    {"avx", 1, 0, CpuFeature::Ecx, 1 << 28, CpuFeature::Avx},
    {"f16c", 1, 0, CpuFeature::Ecx, 1 << 29, CpuFeature::Avx},
    {"bmi", 7, 0, CpuFeature::Ebx, 1 << 3},
    {"avx2", 7, 0, CpuFeature::Ebx, 1 << 5, CpuFeature::Avx},
    {"bmi2", 7, 0, CpuFeature::Ebx, 1 << 8},
    {"avx512f", 7, 0, CpuFeature::Ebx, 1 << 16, CpuFeature::Avx512},
    {"avx512dq", 7, 0, CpuFeature::Ebx, 1 << 17, CpuFeature::Avx512},
    {"avx512ifma", 7, 0, CpuFeature::Ebx, 1 << 21, CpuFeature::Avx512},
    {"avx512cd", 7, 0, CpuFeature::Ebx, 1 << 28, CpuFeature::Avx512},
    {"avx512bw", 7, 0, CpuFeature::Ebx, 1 << 30, CpuFeature::Avx512},
    {"avx512vl", 7, 0, CpuFeature::Ebx, 1u << 31, CpuFeature::Avx512},
    {"avx512vbmi", 7, 0, CpuFeature::Ecx, 1 << 1, CpuFeature::Avx512},
    {"avx512vbmi2", 7, 0, CpuFeature::Ecx, 1 << 6, CpuFeature::Avx512},
    {"gfni", 7, 0, CpuFeature::Ecx, 1 << 8},
    {"avx512vnni", 7, 0, CpuFeature::Ecx, 1 << 11, CpuFeature::Avx512},
    {"avx512bitalg", 7, 0, CpuFeature::Ecx, 1 << 12, CpuFeature::Avx512},
    {"avx512vpopcntdq", 7, 0, CpuFeature::Ecx, 1 << 14, CpuFeature::Avx512},
    {"avx512fp16", 7, 0, CpuFeature::Edx, 1 << 23, CpuFeature::Avx512},
    {"avxvnni", 7, 1, CpuFeature::Eax, 1 << 4, CpuFeature::Avx},
    {"avx512bf16", 7, 1, CpuFeature::Eax, 1 << 5, CpuFeature::Avx512},
    {"avxifma", 7, 1, CpuFeature::Eax, 1 << 23, CpuFeature::Avx},
    {"avxvnniint8", 7, 1, CpuFeature::Edx, 1 << 4, CpuFeature::Avx},
    {"avxneconvert", 7, 1, CpuFeature::Edx, 1 << 5, CpuFeature::Avx},
    {"avxvnniint16", 7, 1, CpuFeature::Edx, 1 << 10, CpuFeature::Avx},
    {"egpr", 7, 1, CpuFeature::Edx, 1 << 21, CpuFeature::Apx},
    // The low byte is the version of AVX10.
    {"avx10.2", 0x24, 0, CpuFeature::Ebx, 0xfe, CpuFeature::Avx512},
    {"lzcnt", 0x80000001, 0, CpuFeature::Ecx, 1 << 5},
    {"sse4a", 0x80000001, 0, CpuFeature::Ecx, 1 << 6},
    {"xop", 0x80000001, 0, CpuFeature::Ecx, 1 << 11, CpuFeature::Avx},
    {"fma4", 0x80000001, 0, CpuFeature::Ecx, 1 << 16, CpuFeature::Avx},
    {"tbm", 0x80000001, 0, CpuFeature::Ecx, 1 << 21}};
#else
struct CpuFeature {
  /// As LLVM spells it.
  const char *name;
  /// Linux reports it in AT_HWCAP (word 1) or AT_HWCAP2 (word 2).
  int word;
  uint64_t mask;
};

/// The AArch64 extensions that the runtime's kernels use.
constexpr CpuFeature kCpuFeatures[] = {{"dotprod", 1, 1 << 20},
                                       {"i8mm", 2, 1 << 13}};
#endif

/// Bit i stands for kCpuFeatures[i]. Compiled models store such sets, so new
/// features go at the end of that table.
using CpuFeatureSet = uint64_t;
static_assert(std::size(kCpuFeatures) <= 64);

/// For constant expressions, in which an unknown name does not compile.
constexpr CpuFeatureSet
makeFeatureSet(std::initializer_list<std::string_view> names) {
  CpuFeatureSet features = 0;
  for (std::string_view name : names) {
    int bit = 0;
    while (kCpuFeatures[bit].name != name)
      ++bit;
    features |= CpuFeatureSet(1) << bit;
  }
  return features;
}

/// Returns the name of one of `features` that this CPU lacks, or null.
const char *findMissingFeature(CpuFeatureSet features);

} // namespace qrt

#endif // QRT_COMMON_CPUFEATURES_H
