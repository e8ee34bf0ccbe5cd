//===- Intrinsics.h - What kernels need from sm_90a -------------*- C++ -*-===//
//
// Adds to Kernels/Intrinsics.h, and is replaced together with it.
//
// A tile in shared memory starts at a multiple of 1024 bytes and has rows of
// 128 bytes. The 16 bytes at piece p of row r lie at piece p ^ (r % 8).
//
//===----------------------------------------------------------------------===//

#ifndef QRT_CUDA_HOPPER_INTRINSICS_H
#define QRT_CUDA_HOPPER_INTRINSICS_H

#include "CUDA/Hopper/TensorMap.h"
#include "CUDA/Kernels/Intrinsics.h"

#ifndef QRT_CUDA_INTRINSICS

namespace qrt::cuda {

QRT_DEVICE uint32_t sharedAddress(const void *pointer) {
  return uint32_t(__cvta_generic_to_shared(pointer));
}

//===----------------------------------------------------------------------===//
// Warpgroups and clusters
//===----------------------------------------------------------------------===//

// A warpgroup hands registers back to its block, or takes those of others.
template <int Registers>
QRT_DEVICE void shrinkRegistersTo() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Registers));
}
template <int Registers>
QRT_DEVICE void growRegistersTo() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Registers));
}

/// True in one lane of the warp, all of which must call it. The compiler then
/// knows that the copies which follow are issued once.
QRT_DEVICE bool electLane() {
  uint32_t isElected;
  asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff;"
               "  selp.u32 %0, 1, 0, p; }"
               : "=r"(isElected));
  return isElected;
}

/// Waits until `threads` threads, in whole warps, have named this `barrier`,
/// which is 1 to 15. Tells whether any of them voted true.
QRT_DEVICE bool syncThreads(int barrier, int threads, bool vote = false) {
  uint32_t any;
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %3, 0;"
               "  barrier.red.or.pred p, %1, %2, p; selp.u32 %0, 1, 0, p; }"
               : "=r"(any)
               : "r"(barrier), "r"(threads), "r"(uint32_t(vote))
               : "memory");
  return any;
}

/// Waits for all threads of the cluster, which may then use new barriers.
QRT_DEVICE void syncCluster() {
  asm volatile("fence.mbarrier_init.release.cluster;"
               "barrier.cluster.arrive; barrier.cluster.wait;" ::
                   : "memory");
}

//===----------------------------------------------------------------------===//
// Counters that blocks share
//===----------------------------------------------------------------------===//

/// Adds 1 and gives the old value. Whoever sees the new one sees what this
/// thread had seen before.
QRT_DEVICE int32_t countArrival(int32_t *counter) {
  int32_t old;
  asm volatile("atom.acq_rel.gpu.global.add.s32 %0, [%1], 1;"
               : "=r"(old)
               : "l"(counter)
               : "memory");
  return old;
}

QRT_DEVICE int32_t readArrivals(const int32_t *counter) {
  int32_t count;
  asm volatile("ld.acquire.gpu.global.s32 %0, [%1];"
               : "=r"(count)
               : "l"(counter)
               : "memory");
  return count;
}

//===----------------------------------------------------------------------===//
// Barriers, which are the shared address of 8 bytes
//===----------------------------------------------------------------------===//

/// A phase ends once it has all its arrivals, and all the bytes they announced.
QRT_DEVICE void initBarrier(uint32_t barrier, int arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier),
               "r"(arrivals)
               : "memory");
}

QRT_DEVICE void arrive(uint32_t barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier)
               : "memory");
}

/// Arrives at the same barrier of the cluster's block number `rank`.
QRT_DEVICE void arriveInBlock(uint32_t barrier, int rank) {
  asm volatile(
      "{ .reg .b32 remote; mapa.shared::cluster.u32 remote, %0, %1;"
      "  mbarrier.arrive.shared::cluster.b64 _, [remote]; }" ::"r"(barrier),
      "r"(rank)
      : "memory");
}

QRT_DEVICE void arriveExpecting(uint32_t barrier, int bytes) {
  asm volatile(
      "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier),
      "r"(bytes)
      : "memory");
}

/// Keeps the phase open until the thread's earlier copyAsync have landed. This
/// is no arrival.
QRT_DEVICE void expectCopies(uint32_t barrier) {
  asm volatile("cp.async.mbarrier.arrive.shared::cta.b64 [%0];" ::"r"(barrier)
               : "memory");
}

/// Waits until the current phase's number differs from `parity` modulo 2.
QRT_DEVICE void awaitPhase(uint32_t barrier, int parity) {
  asm volatile("{ .reg .pred done; again:"
               "  mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;"
               "  @!done bra again; }" ::"r"(barrier),
               "r"(parity)
               : "memory");
}

//===----------------------------------------------------------------------===//
// The copy engine, which counts its bytes at `barrier`
//===----------------------------------------------------------------------===//

/// From global to shared memory. All are multiples of 16.
QRT_DEVICE void copyBytes(void *target, const void *source, int bytes,
                          uint32_t barrier) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes "
      "[%0], [%1], %2, [%3];" ::"r"(sharedAddress(target)),
      "l"(source), "r"(bytes), "r"(barrier)
      : "memory");
}

QRT_DEVICE void prefetchMap(const TensorMap &map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map));
}

/// Fills a tile from this place in `map`, a kernel's parameter, with zeros for
/// what lies outside the matrix.
QRT_DEVICE void copyTile(void *tile, const TensorMap &map, int byte, int row,
                         int matrix, uint32_t barrier) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::"
      "bytes [%0], [%1, {%2, %3, %4}], [%5];" ::"r"(sharedAddress(tile)),
      "l"(&map), "r"(byte), "r"(row), "r"(matrix), "r"(barrier)
      : "memory");
}

/// The same, to the tiles and barriers of both blocks of a cluster.
QRT_DEVICE void copyTileToPair(void *tile, const TensorMap &map, int byte,
                               int row, int matrix, uint32_t barrier) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::"
      "bytes.multicast::cluster [%0], [%1, {%2, %3, %4}], [%5], %6;" ::"r"(
          sharedAddress(tile)),
      "l"(&map), "r"(byte), "r"(row), "r"(matrix), "r"(barrier),
      "h"(uint16_t(3))
      : "memory");
}

/// Lets later products read what stores and copyAsync put in shared memory.
QRT_DEVICE void showStoresToProducts() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

//===----------------------------------------------------------------------===//
// wgmma
//
// The four warps of a warpgroup start sums[64][N] += a[64][32 bytes] * b', and
// go on. Warp w has the rows from 16 * w, in the fragments of mma.m16n8: sums
// 4 * j and up are those of the columns from 8 * j. An operand in shared memory
// is the operandAt 32 bytes in row 0, 8, 16 or so of a tile, as if unswizzled.
//===----------------------------------------------------------------------===//

/// Stops the compiler from moving a use of these registers across this point.
template <int Count>
QRT_DEVICE void pinRegisters(float (&values)[Count]) {
  QRT_UNROLLED
  for (float &value : values)
    asm volatile("" : "+f"(value)::"memory");
}
template <int Count>
QRT_DEVICE void pinRegisters(uint32_t (&values)[Count]) {
  QRT_UNROLLED
  for (uint32_t &value : values)
    asm volatile("" : "+r"(value)::"memory");
}

/// Comes between other uses of registers and the products that take them.
QRT_DEVICE void beginProducts() {
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

/// Makes a group of the ungrouped products.
QRT_DEVICE void commitProducts() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

/// Waits for all but the latest `Pending` groups.
template <int Pending>
QRT_DEVICE void awaitProducts() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}

/// The address in the block, in units of 16 bytes.
QRT_DEVICE uint32_t operandAt(const void *pointer) {
  return (sharedAddress(pointer) & 0x3ffff) >> 4;
}

/// Bits 32 and up hold the distance between groups of 8 rows, and the swizzle.
QRT_DEVICE uint64_t describeOperand(uint32_t operand) {
  constexpr uint64_t kLayout = 1ull << 62 | (1024ull >> 4) << 32;
  return kLayout | operand;
}

// clang-format off
#define QRT_NAMES_4 "%0,%1,%2,%3"
#define QRT_NAMES_8 QRT_NAMES_4 ",%4,%5,%6,%7"
#define QRT_NAMES_16 QRT_NAMES_8 ",%8,%9,%10,%11,%12,%13,%14,%15"
#define QRT_NAMES_32 QRT_NAMES_16 ",%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31"
#define QRT_NAMES_48 QRT_NAMES_32 ",%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47"
#define QRT_NAMES_64 QRT_NAMES_48 ",%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63"
#define QRT_NAMES_80 QRT_NAMES_64 ",%64,%65,%66,%67,%68,%69,%70,%71,%72,%73,%74,%75,%76,%77,%78,%79"
#define QRT_NAMES_128 QRT_NAMES_80                                             \
  ",%80,%81,%82,%83,%84,%85,%86,%87,%88,%89,%90,%91,%92,%93,%94,%95"           \
  ",%96,%97,%98,%99,%100,%101,%102,%103,%104,%105,%106,%107,%108,%109,%110"    \
  ",%111,%112,%113,%114,%115,%116,%117,%118,%119,%120,%121,%122,%123,%124"     \
  ",%125,%126,%127"
#define QRT_SUMS_4(as, i) as(sums[i]), as(sums[i + 1]), as(sums[i + 2]), as(sums[i + 3])
#define QRT_SUMS_8(as, i) QRT_SUMS_4(as, i), QRT_SUMS_4(as, i + 4)
#define QRT_SUMS_16(as, i) QRT_SUMS_8(as, i), QRT_SUMS_8(as, i + 8)
#define QRT_SUMS_32(as, i) QRT_SUMS_16(as, i), QRT_SUMS_16(as, i + 16)
#define QRT_SUMS_48(as, i) QRT_SUMS_32(as, i), QRT_SUMS_16(as, i + 32)
#define QRT_SUMS_64(as, i) QRT_SUMS_32(as, i), QRT_SUMS_32(as, i + 32)
#define QRT_SUMS_128(as, i) QRT_SUMS_64(as, i), QRT_SUMS_64(as, i + 64)

/// On f16, with `a` in the fragments of mma.m16n8k16.
#define QRT_HALF_PRODUCT(columns, count, operands)                             \
  QRT_DEVICE void startHalfProduct(float (&sums)[count],                       \
                                   const uint32_t (&a)[4], uint32_t b) {       \
    asm volatile("wgmma.mma_async.sync.aligned.m64n" #columns "k16.f32.f16.f16"\
                 "{" QRT_NAMES_##count "}," operands ", 1, 1, 1, 0;"           \
                 : QRT_SUMS_##count("+f", 0)                                   \
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]),                 \
                   "l"(describeOperand(b)));                                   \
  }
QRT_HALF_PRODUCT(8, 4, "{%4,%5,%6,%7},%8")
QRT_HALF_PRODUCT(16, 8, "{%8,%9,%10,%11},%12")
QRT_HALF_PRODUCT(32, 16, "{%16,%17,%18,%19},%20")
QRT_HALF_PRODUCT(64, 32, "{%32,%33,%34,%35},%36")
QRT_HALF_PRODUCT(96, 48, "{%48,%49,%50,%51},%52")
QRT_HALF_PRODUCT(128, 64, "{%64,%65,%66,%67},%68")

/// On signed bytes. The sums wrap around.
#define QRT_BYTE_PRODUCT(columns, count, operands)                             \
  QRT_DEVICE void startByteProduct(uint32_t (&sums)[count], uint32_t a,        \
                                   uint32_t b) {                               \
    asm volatile("wgmma.mma_async.sync.aligned.m64n" #columns "k32.s32.s8.s8"  \
                 "{" QRT_NAMES_##count "}," operands ", 1;"                    \
                 : QRT_SUMS_##count("+r", 0)                                   \
                 : "l"(describeOperand(a)), "l"(describeOperand(b)));          \
  }
QRT_BYTE_PRODUCT(64, 32, "%32,%33")
QRT_BYTE_PRODUCT(128, 64, "%64,%65")
QRT_BYTE_PRODUCT(256, 128, "%128,%129")
// clang-format on

} // namespace qrt::cuda

#endif // QRT_CUDA_INTRINSICS

#endif // QRT_CUDA_HOPPER_INTRINSICS_H
