//===- HostIntrinsics.h - Kernels/Intrinsics.h for the host -----*- C++ -*-===//
//
// That header says what each of these names means.
//
//===----------------------------------------------------------------------===//

#ifndef QRT_DOUBLES_HOSTINTRINSICS_H
#define QRT_DOUBLES_HOSTINTRINSICS_H

// The build defines this where nvcc's target would be sm_90a.
#ifdef QRT_EMULATED_SM90A
#include "HopperIntrinsics.h"
#else
#define QRT_EMULATED_SM90A 0
#endif

#include <cstddef>
#include <cstdint>
#include <type_traits>

#define QRT_KERNEL(threads, blocks) static void
#define QRT_PARAMETER const
#define QRT_DEVICE inline
#define QRT_UNROLLED
#define QRT_ROLLED

namespace qrt::emulator {

struct Index {
  unsigned x, y, z;
};

constexpr size_t kParameterAlignment = 128;

/// Calls the kernel `handle` on the bytes of its parameter.
using Invoker = void (*)(const void *handle, const void *parameter);
void registerKernel(const void *handle, Invoker invoke, size_t parameterBytes,
                    bool isSm90a = false);

void awaitCopyGroups(int pending);

/// Dies unless the address is aligned, and in global memory or, if
/// `mayBeShared`, in the block's. UBSan does not check the alignment of a
/// copied struct.
void checkAccess(const void *address, size_t bytes, size_t alignment,
                 bool mayBeShared);

} // namespace qrt::emulator

extern qrt::emulator::Index threadIdx, blockIdx, blockDim, gridDim;

namespace qrt::cuda {

template <typename Parameter>
const void *kernelHandle(void (*kernel)(Parameter)) {
  static_assert(sizeof(Parameter) <= 4096 &&
                alignof(Parameter) <= emulator::kParameterAlignment &&
                std::is_trivially_copyable_v<Parameter>);
  const auto *handle = reinterpret_cast<const void *>(kernel);
  emulator::registerKernel(
      handle,
      [](const void *function, const void *parameter) {
        reinterpret_cast<void (*)(Parameter)>(const_cast<void *>(function))(
            *static_cast<const Parameter *>(parameter));
      },
      sizeof(Parameter), QRT_EMULATED_SM90A);
  return handle;
}

char *sharedMemory();
void syncBlock();
void syncWarp();
uint32_t shuffleXor(uint32_t value, int mask);
uint32_t shuffleFrom(uint32_t value, int lane);

/// Threads never run at the same time.
inline int32_t addAtomically(int32_t *address, int32_t value) {
  int32_t old = *address;
  *address = int32_t(uint32_t(old) + uint32_t(value));
  return old;
}

void awaitEarlierKernels();
/// The emulator always admits the next kernel before this one starts.
inline void admitNextKernel() {}

template <typename V>
V loadVector(const void *address) {
  emulator::checkAccess(address, sizeof(V), alignof(V), true);
  return *static_cast<const V *>(address);
}

inline void prefetchLine(const void *) {}
inline void prefetchLineToL1(const void *) {}

template <size_t Count>
void storeWords(void *address, const uint32_t (&words)[Count],
                bool isWanted = true) {
  static_assert(Count == 1 || Count == 2 || Count == 4);
  if (!isWanted)
    return;
  emulator::checkAccess(address, sizeof(words), sizeof(words), false);
  __builtin_memcpy(address, words, sizeof(words));
}

void copyAsyncOrZero(void *target, const void *source, bool isPresent);
inline void copyAsync(void *target, const void *source) {
  copyAsyncOrZero(target, source, true);
}
inline void copyAsyncOrFill(void *target, const void *source, bool isPresent,
                            uint32_t word) {
  if (isPresent)
    return copyAsync(target, source);
  for (int i = 0; i < 4; ++i)
    static_cast<uint32_t *>(target)[i] = word;
}
void commitCopies();
template <int Pending>
void awaitCopies() {
  emulator::awaitCopyGroups(Pending);
}

void loadMatrices(const void *row, uint32_t (&pairs)[4]);
void multiplyHalves(float (&sums)[4], const uint32_t (&a)[4], uint32_t b0,
                    uint32_t b1);
void multiplyBytes(int32_t (&sums)[4], const uint32_t (&a)[4], uint32_t b0,
                   uint32_t b1);

inline uint32_t maskAndSet(uint32_t value, uint32_t mask, uint32_t bits) {
  return (value & mask) | bits;
}
uint32_t pickBytes(uint32_t low, uint32_t high, uint32_t choice);
uint32_t subtractHalves(uint32_t a, uint32_t b);
uint32_t scaleHalves(uint32_t a, uint32_t b);
inline uint32_t repeatHalf(uint32_t pair, int half) {
  return (pair >> 16 * half & 0xffff) * 0x10001;
}
float widenHalf(uint16_t bits);
uint32_t packHalves(float low, float high);
uint32_t packBfloats(float low, float high);

inline uint32_t bitsOf(float value) {
  return __builtin_bit_cast(uint32_t, value);
}
inline float floatOf(uint32_t bits) { return __builtin_bit_cast(float, bits); }

float clampKeepingNaN(float value, float low, float high);
float lesserNumber(float a, float b);

inline float fusedMultiplyAdd(float a, float b, float c) {
  return __builtin_fmaf(a, b, c);
}

} // namespace qrt::cuda

#endif // QRT_DOUBLES_HOSTINTRINSICS_H
