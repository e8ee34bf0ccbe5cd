//===- Intrinsics.h - All that kernels need from the GPU --------*- C++ -*-===//
//
// Apart from this header, the kernels are plain C++ that reads threadIdx.x,
// blockIdx, blockDim.x and gridDim. To compile them for the host, define
// QRT_CUDA_INTRINSICS as a header with the same names.
//
//===----------------------------------------------------------------------===//

#ifndef QRT_CUDA_KERNELS_INTRINSICS_H
#define QRT_CUDA_KERNELS_INTRINSICS_H

#include <cstdint>

#ifdef QRT_CUDA_INTRINSICS
#include QRT_CUDA_INTRINSICS
#else

/// Starts a kernel with at most `threads` in a block, and few enough registers
/// for a multiprocessor to hold that many `blocks`.
#define QRT_KERNEL(threads, blocks)                                            \
  static __global__ __launch_bounds__(threads, blocks) void
/// A kernel's one parameter, which may be indexed without a copy.
#define QRT_PARAMETER const __grid_constant__
#define QRT_DEVICE __device__ __forceinline__
#define QRT_UNROLLED _Pragma("unroll")
#define QRT_ROLLED _Pragma("unroll 1")

namespace qrt::cuda {

/// What the CUDA runtime's calls know a kernel by.
template <typename Parameter>
const void *kernelHandle(void (*kernel)(Parameter)) {
  return reinterpret_cast<const void *>(kernel);
}

/// The block's LaunchShape::sharedBytes, aligned to 16.
QRT_DEVICE char *sharedMemory() {
  extern __shared__ __align__(16) char memory[];
  return memory;
}

QRT_DEVICE void syncBlock() { __syncthreads(); }
QRT_DEVICE void syncWarp() { __syncwarp(); }

/// The `value` of lane `lane ^ mask`. The whole warp must call it.
QRT_DEVICE uint32_t shuffleXor(uint32_t value, int mask) {
  return __shfl_xor_sync(~0u, value, mask);
}

/// The `value` of that lane. The whole warp must call it.
QRT_DEVICE uint32_t shuffleFrom(uint32_t value, int lane) {
  return __shfl_sync(~0u, value, lane);
}

/// Returns the old value.
QRT_DEVICE int32_t addAtomically(int32_t *address, int32_t value) {
  return atomicAdd(address, value);
}

/// A kernel may start while earlier ones on its stream still run. Every thread
/// calls this before it touches any memory but a layer's constants.
QRT_DEVICE void awaitEarlierKernels() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

/// Lets the next kernel start, once every block has called this or ended.
QRT_DEVICE void admitNextKernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

/// One load from global or shared memory, which is aligned like `V`.
template <typename V>
QRT_DEVICE V loadVector(const void *address) {
  return *static_cast<const V *>(address);
}

/// Starts to bring the line at `address` into the L2 cache.
QRT_DEVICE void prefetchLine(const void *address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

/// The same for the multiprocessor's own cache.
QRT_DEVICE void prefetchLineToL1(const void *address) {
  asm volatile("prefetch.global.L1 [%0];" ::"l"(address));
}

// One store to global memory, which is aligned to the size of `words`, if it
// `isWanted`. Left to itself, nvcc often splits the store of an aligned struct,
// and branches around the work that leads up to it.
QRT_DEVICE void storeWords(void *address, const uint32_t (&words)[1],
                           bool isWanted = true) {
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %2, 0;"
               "  @p st.global.b32 [%0], %1; }" ::"l"(address),
               "r"(words[0]), "r"(uint32_t(isWanted))
               : "memory");
}
QRT_DEVICE void storeWords(void *address, const uint32_t (&words)[2],
                           bool isWanted = true) {
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %3, 0;"
               "  @p st.global.v2.b32 [%0], {%1, %2}; }" ::"l"(address),
               "r"(words[0]), "r"(words[1]), "r"(uint32_t(isWanted))
               : "memory");
}
QRT_DEVICE void storeWords(void *address, const uint32_t (&words)[4],
                           bool isWanted = true) {
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %5, 0;"
               "  @p st.global.v4.b32 [%0], {%1, %2, %3, %4}; }" ::"l"(address),
               "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3]),
               "r"(uint32_t(isWanted))
               : "memory");
}

/// Starts to copy 16 aligned bytes from global to shared memory.
QRT_DEVICE void copyAsync(void *target, const void *source) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(
                   uint32_t(__cvta_generic_to_shared(target))),
               "l"(source)
               : "memory");
}

/// The same if `isPresent`. Otherwise it reads nothing and writes zeros.
QRT_DEVICE void copyAsyncOrZero(void *target, const void *source,
                                bool isPresent) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(
                   uint32_t(__cvta_generic_to_shared(target))),
               "l"(source), "r"(isPresent ? 16 : 0)
               : "memory");
}

/// The same if `isPresent`. Otherwise it stores `word` four times, at once.
QRT_DEVICE void copyAsyncOrFill(void *target, const void *source,
                                bool isPresent, uint32_t word) {
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %2, 0;"
               "  @p cp.async.cg.shared.global [%0], [%1], 16;"
               "  @!p st.shared.v4.b32 [%0], {%3, %3, %3, %3}; }" ::"r"(
                   uint32_t(__cvta_generic_to_shared(target))),
               "l"(source), "r"(uint32_t(isPresent)), "r"(word)
               : "memory");
}

/// Makes a group, which may be empty, of the thread's ungrouped copies.
QRT_DEVICE void commitCopies() {
  asm volatile("cp.async.commit_group;" ::: "memory");
}

/// Waits for all but the thread's latest `Pending` groups.
template <int Pending>
QRT_DEVICE void awaitCopies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
}

/// Loads four matrices of 8 x 8 f16 from shared memory over a warp. Lane l
/// names row l % 8 of matrix l / 8, and gets pair l % 4 of row l / 4 of each.
QRT_DEVICE void loadMatrices(const void *row, uint32_t (&pairs)[4]) {
  asm volatile(
      "ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
      : "=r"(pairs[0]), "=r"(pairs[1]), "=r"(pairs[2]), "=r"(pairs[3])
      : "r"(uint32_t(__cvta_generic_to_shared(row)))
      : "memory");
}

/// sums += a * b over a warp, in the fragments of mma.m16n8k16 for f16.
QRT_DEVICE void multiplyHalves(float (&sums)[4], const uint32_t (&a)[4],
                               uint32_t b0, uint32_t b1) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

/// sums += a * b over a warp, in the fragments of mma.m16n8k32 for s8.
QRT_DEVICE void multiplyBytes(int32_t (&sums)[4], const uint32_t (&a)[4],
                              uint32_t b0, uint32_t b1) {
  asm("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

/// (value & mask) | bits in one instruction, even with two constants.
QRT_DEVICE uint32_t maskAndSet(uint32_t value, uint32_t mask, uint32_t bits) {
  uint32_t result;
  asm("lop3.b32 %0, %1, %2, %3, 0xea;"
      : "=r"(result)
      : "r"(value), "r"(mask), "r"(bits));
  return result;
}

/// Nibble i of `choice`, 0 to 7, picks byte i from those of `low`, then `high`.
QRT_DEVICE uint32_t pickBytes(uint32_t low, uint32_t high, uint32_t choice) {
  return __byte_perm(low, high, choice);
}

/// a - b on pairs of f16.
QRT_DEVICE uint32_t subtractHalves(uint32_t a, uint32_t b) {
  uint32_t result;
  asm("sub.rn.f16x2 %0, %1, %2;" : "=r"(result) : "r"(a), "r"(b));
  return result;
}

/// a * b on pairs of f16.
QRT_DEVICE uint32_t scaleHalves(uint32_t a, uint32_t b) {
  uint32_t result;
  asm("mul.rn.f16x2 %0, %1, %2;" : "=r"(result) : "r"(a), "r"(b));
  return result;
}

/// Half 0 or 1 of `pair`, twice. Arithmetic on pairs does this for free.
QRT_DEVICE uint32_t repeatHalf(uint32_t pair, int half) {
  uint16_t halves[2];
  asm("mov.b32 {%0, %1}, %2;" : "=h"(halves[0]), "=h"(halves[1]) : "r"(pair));
  asm("mov.b32 %0, {%1, %1};" : "=r"(pair) : "h"(halves[half]));
  return pair;
}

QRT_DEVICE float widenHalf(uint16_t bits) {
  float result;
  asm("cvt.f32.f16 %0, %1;" : "=f"(result) : "h"(bits));
  return result;
}

/// A pair of f16, rounded to nearest even.
QRT_DEVICE uint32_t packHalves(float low, float high) {
  uint32_t result;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(result) : "f"(high), "f"(low));
  return result;
}

/// A pair of bf16, rounded to nearest even.
QRT_DEVICE uint32_t packBfloats(float low, float high) {
  uint32_t result;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(result) : "f"(high), "f"(low));
  return result;
}

QRT_DEVICE uint32_t bitsOf(float value) { return __float_as_uint(value); }
QRT_DEVICE float floatOf(uint32_t bits) { return __uint_as_float(bits); }

/// The result is NaN if `value` is. A zero may lose its sign.
QRT_DEVICE float clampKeepingNaN(float value, float low, float high) {
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(value) : "f"(low));
  asm("min.NaN.f32 %0, %0, %1;" : "+f"(value) : "f"(high));
  return value;
}

/// If one is NaN, the other.
QRT_DEVICE float lesserNumber(float a, float b) { return fminf(a, b); }

/// a * b + c with one rounding. The compiler contracts nothing by itself.
QRT_DEVICE float fusedMultiplyAdd(float a, float b, float c) {
  return __fmaf_rn(a, b, c);
}

} // namespace qrt::cuda

#endif // QRT_CUDA_INTRINSICS

#endif // QRT_CUDA_KERNELS_INTRINSICS_H
