//===- HopperTest.cpp - Faulty sm_90a kernels fail under the emulator -----===//

#include "Fixture.h"

#include <cuda.h>

using namespace qrt::cuda;
using namespace qrt::emulator;

using Hopper = Fixture;
using Sums = std::vector<int32_t>;

// The matrix ends within the last step and before the last row of a tile.
static constexpr int kSteps = 5, kDepth = kSteps * 128 - 48, kRows = 61;
static constexpr int kGroup = 128, kTileRows = 64, kTileBytes = kTileRows * 128;
static constexpr int kSlots = 2, kSharedBytes = 2048 + kSlots * kTileBytes;

namespace {
enum Flaw {
  kNone,
  kNoClusterBarrier,
  kFewerBytes,
  kMoreBytes,
  kFewerArrivals,
  kMoreArrivals,
  kNoFullWait,
  kNoEmptyWait,
  kNoLastWait,
  kEarlyRelease,
  kEarlySums,
  kNoProductWait,
  kNoProductFence,
  kNoProxyFence,
  kIdleWarp,
  kMisaligned,
  kPastSource,
};

struct HopperJob {
  TensorMap map;
  const int8_t *matrix;
  int32_t *output;
  int cluster;
  Flaw flaw;
};

/// The tiles of a block, and then its barriers.
struct Layout {
  char *tile(int slot) const { return start + slot * kTileBytes; }
  uint32_t barrier(int index) const {
    return sharedAddress(tile(kSlots)) + index * sizeof(uint64_t);
  }
  uint32_t full(int step) const { return barrier(step % kSlots); }
  uint32_t empty(int step) const { return barrier(kSlots + step % kSlots); }

  char *start = sharedMemory() + -sharedAddress(sharedMemory()) % 1024;
};

struct Encoding {
  CUresult encode(TensorMap &map, void *data) const {
    return cuTensorMapEncodeTiled(
        reinterpret_cast<CUtensorMap *>(&map), CU_TENSOR_MAP_DATA_TYPE_UINT8,
        rank, static_cast<char *>(data) + offset, extents, strides, box, steps,
        CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
        CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  }

  cuuint32_t rank = 3, offset = 0;
  cuuint64_t extents[3] = {kDepth, kRows, 1};
  cuuint64_t strides[2] = {kDepth, kDepth *kRows};
  cuuint32_t box[3] = {128, kTileRows, 1}, steps[3] = {1, 1, 1};
};
} // namespace

static int element(int row, int k) {
  return row < kRows && k < kDepth ? (row * 37 + k * k + row * k) % 256 - 128
                                   : 0;
}

/// kTileRows * kTileRows values from each block.
static Sums run(void (*kernel)(HopperJob), unsigned threads, Flaw flaw = kNone,
                unsigned cluster = 1) {
  std::vector<int8_t> bytes(kRows * kDepth);
  for (size_t index = 0; index < bytes.size(); ++index)
    bytes[index] = element(index / kDepth, index % kDepth);
  Array<int8_t> matrix(bytes);
  Array<int32_t> output(Sums(cluster * kTileRows * kTileRows));
  HopperJob job = {{}, matrix.data, output.data, int(cluster), flaw};
  Encoding encoding;
  encoding.box[1] /= cluster;
  EXPECT_EQ(encoding.encode(job.map, matrix.data), CUDA_SUCCESS);
  EXPECT_EQ(start(kernel,
                  {threads, kSharedBytes, false, nullptr, cluster, cluster},
                  job),
            cudaSuccess);
  return output.read();
}

/// The first `depth` columns of the matrix, times their transpose.
static Sums expectedSquare(int depth, int blocks = 1) {
  Sums square(kTileRows * kTileRows), sums;
  for (size_t index = 0; index < square.size(); ++index)
    for (int k = 0; k < depth; ++k)
      square[index] +=
          element(index / kTileRows, k) * element(index % kTileRows, k);
  while (blocks-- > 0)
    sums.insert(sums.end(), square.begin(), square.end());
  return sums;
}

/// Places the sums as the PTX ISA's figure of the fragments of D does.
template <typename Sum>
static void storeSums(const HopperJob &job, const Sum (&sums)[kTileRows / 2]) {
  int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
  for (int i = 0; i < kTileRows / 2; ++i) {
    int row = 16 * warp + lane / 4 + (i & 2 ? 8 : 0);
    int column = i / 4 * 8 + lane % 4 * 2 + (i & 1);
    job.output[(blockIdx.x * kTileRows + row) * kTileRows + column] =
        int32_t(sums[i]);
  }
}

static void startSquare(uint32_t (&sums)[kTileRows / 2], const char *tile) {
  for (int byte = 0; byte < 128; byte += 32) {
    uint32_t operand = sharedAddress(tile + byte) / 16;
    startByteProduct(sums, operand, operand);
  }
  commitProducts();
}

static void produce(const HopperJob &job, Layout layout) {
  int last = kSteps + (job.flaw == kNoLastWait ? 0 : kSlots);
  for (int step = 0; step < last; ++step) {
    if (job.flaw != kNoEmptyWait)
      awaitPhase(layout.empty(step), step / kSlots % 2 ^ 1);
    if (step >= kSteps)
      continue;
    arriveExpecting(layout.full(step), job.flaw == kFewerBytes ? kTileBytes / 2
                                       : job.flaw == kMoreBytes
                                           ? kTileBytes + 16
                                           : kTileBytes);
    int row = blockIdx.x * kTileRows / 2;
    (job.cluster == 1 ? copyTile : copyTileToPair)(
        layout.tile(step % kSlots) + (row + (job.flaw == kMisaligned)) * 128,
        job.map, step * 128, row, 0, layout.full(step));
  }
}

static void consume(const HopperJob &job, Layout layout) {
  auto release = [&](int step) {
    if (int lane = threadIdx.x % 32; step >= 0 && lane < job.cluster)
      arriveInBlock(layout.empty(step), lane);
  };
  uint32_t sums[kTileRows / 2] = {};
  for (int step = 0; step < kSteps; ++step) {
    if (job.flaw != kNoFullWait)
      awaitPhase(layout.full(step), step / kSlots % 2);
    if (job.flaw != kNoProductFence)
      beginProducts();
    if (job.flaw != kIdleWarp || threadIdx.x >= 32)
      startSquare(sums, layout.tile(step % kSlots));
    if (job.flaw == kEarlyRelease)
      release(step - 1);
    awaitProducts<1>();
    if (job.flaw != kEarlyRelease)
      release(step - 1);
  }
  if (job.flaw == kEarlySums)
    storeSums(job, sums);
  if (job.flaw != kNoProductWait)
    awaitProducts<0>();
  release(kSteps - 1);
  if (job.flaw != kEarlySums)
    storeSums(job, sums);
}

/// A warpgroup multiplies what one more thread copies through a ring.
QRT_KERNEL(kGroup + 1, 1) ring(HopperJob job) {
  Layout layout;
  for (int slot = 0; slot < kSlots && threadIdx.x == kGroup; ++slot) {
    initBarrier(layout.full(slot), 1);
    initBarrier(layout.empty(slot), 4 * job.cluster +
                                        (job.flaw == kFewerArrivals) -
                                        (job.flaw == kMoreArrivals));
  }
  if (job.flaw != kNoClusterBarrier)
    syncCluster();
  (threadIdx.x == kGroup ? produce : consume)(job, layout);
}

static Sums runRing(Flaw flaw, unsigned cluster = 1) {
  return run(ring, kGroup + 1, flaw, cluster);
}

TEST_F(Hopper, RingMultipliesInAnyOrder) {
  for (unsigned cluster : {1, 2}) {
    Sums expected = expectedSquare(kDepth, cluster);
    for (unsigned seed = 0; seed < 4; ++seed) {
      install({{90}, true, seed});
      EXPECT_EQ(runRing(kNone, cluster), expected);
    }
  }
}

TEST_F(Hopper, WrongCountIsReported) {
  for (Flaw flaw : {kFewerBytes, kMoreBytes, kFewerArrivals})
    EXPECT_DEATH(runRing(flaw), "deadlock:.*waits at an mbarrier") << flaw;
  EXPECT_DEATH(runRing(kFewerBytes, 2),
               "ended before all its copies|in flight");
  EXPECT_DEATH(runRing(kMoreArrivals), "still reads the target");
}

TEST_F(Hopper, MissingWaitIsReported) {
  EXPECT_DEATH(runRing(kNoClusterBarrier, 2), "not initialized");
  EXPECT_DEATH(runRing(kNoEmptyWait), "too many arrivals");
  EXPECT_DEATH(runRing(kNoFullWait),
               "operand of this wgmma is in flight|still reads the target");
  EXPECT_DEATH(runRing(kNoLastWait, 2), "other block of the cluster has ended");
}

TEST_F(Hopper, ProductEndsOnlyAtItsWait) {
  for (unsigned cluster : {1, 2})
    EXPECT_DEATH(runRing(kEarlyRelease, cluster), "still reads the target");
  EXPECT_EQ(runRing(kEarlySums), expectedSquare((kSteps - 1) * 128));
  EXPECT_DEATH(runRing(kNoProductWait), "while its wgmma is in flight");
  EXPECT_DEATH(runRing(kNoProductFence), "no wgmma.fence");
  EXPECT_DEATH(runRing(kIdleWarp), "only a part of a warpgroup");
}

/// Threads fill a tile with cp.async, and swizzle it themselves.
QRT_KERNEL(kGroup, 1) gather(HopperJob job) {
  Layout layout;
  if (threadIdx.x == 0)
    initBarrier(layout.full(0), kGroup);
  syncCluster();
  for (int row = threadIdx.x / 8, piece = threadIdx.x % 8; row < kTileRows;
       row += kGroup / 8)
    copyAsyncOrZero(layout.tile(0) + row * 128 + (piece ^ row % 8) * 16,
                    job.matrix + row % kRows * kDepth + piece * 16,
                    row < kRows);
  if (job.flaw != kNoFullWait)
    expectCopies(layout.full(0));
  arrive(layout.full(0));
  awaitPhase(layout.full(0), 0);
  if (job.flaw != kNoProxyFence)
    showStoresToProducts();
  uint32_t sums[kTileRows / 2] = {};
  beginProducts();
  startSquare(sums, layout.tile(0));
  awaitProducts<0>();
  storeSums(job, sums);
}

TEST_F(Hopper, BarrierWaitsForCopyAsync) {
  EXPECT_EQ(run(gather, kGroup), expectedSquare(128));
  EXPECT_DEATH(run(gather, kGroup, kNoFullWait), "this wgmma is in flight");
  EXPECT_DEATH(run(gather, kGroup, kNoProxyFence), "no proxy fence");
}

/// Both operands start as tiles of f16, and ldmatrix fetches the first.
QRT_KERNEL(kGroup, 1) multiplyHalfTiles(HopperJob job) {
  auto at = [tile = Layout().tile(0)](int row, int piece) {
    return reinterpret_cast<uint32_t *>(tile + row * 128 +
                                        (piece ^ row % 8) * 16);
  };
  for (int row = threadIdx.x, k = 0; row < kTileRows && k < 64; k += 2)
    at(row, k / 8)[k % 8 / 2] =
        packHalves(element(row, k), element(row, k + 1));
  showStoresToProducts();
  syncBlock();
  float sums[kTileRows / 2] = {};
  for (int piece = 0; piece < 8; piece += 2) {
    uint32_t a[4];
    loadMatrices(at(threadIdx.x / 32 * 16 + threadIdx.x % 16,
                    piece + threadIdx.x % 32 / 16),
                 a);
    beginProducts();
    startHalfProduct(sums, a, sharedAddress(at(0, piece)) / 16);
  }
  commitProducts();
  awaitProducts<0>();
  storeSums(job, sums);
}

TEST_F(Hopper, FragmentsOfHalves) {
  EXPECT_EQ(run(multiplyHalfTiles, kGroup), expectedSquare(64));
}

/// Copies the matrix's last 32 bytes, and reads the last of them.
QRT_KERNEL(1, 1) copyEnd(HopperJob job) {
  Layout layout;
  initBarrier(layout.full(0), 1);
  arriveExpecting(layout.full(0), 32);
  copyBytes(layout.tile(0),
            job.matrix + kRows * kDepth - (job.flaw == kPastSource ? 16 : 32),
            job.flaw == kMisaligned ? 24 : 32, layout.full(0));
  if (job.flaw == kNoLastWait)
    return;
  awaitPhase(layout.full(0), job.flaw == kNoFullWait);
  *job.output = int8_t(layout.tile(0)[31]);
}

TEST_F(Hopper, BulkCopyLandsOnlyAtItsWait) {
  EXPECT_EQ(run(copyEnd, 1)[0], element(kRows - 1, kDepth - 1));
  EXPECT_DEATH(run(copyEnd, 1, kNoFullWait), "use-after-poison");
  EXPECT_DEATH(run(copyEnd, 1, kNoLastWait), "ended while a copy");
}

TEST_F(Hopper, BulkCopyChecksItsAddresses) {
  EXPECT_DEATH(run(copyEnd, 1, kMisaligned), "aligned pieces of 16");
  EXPECT_DEATH(run(copyEnd, 1, kPastSource), "outside the device's memory");
  EXPECT_DEATH(runRing(kMisaligned), "not aligned to 1024");
}

/// Each half of the block votes twice, and only one thread ever votes true.
QRT_KERNEL(kGroup, 1) vote(HopperJob job) {
  int threads = kGroup / 2 + (job.flaw == kFewerArrivals ? 32 : 0) +
                (job.flaw == kMisaligned);
  if (job.flaw == kMoreArrivals && threadIdx.x < 32)
    threads = kGroup;
  for (int round = 0; round < 2; ++round)
    job.output[threadIdx.x] |= syncThreads(1 + threadIdx.x / 64, threads,
                                           round == 0 && threadIdx.x == 70)
                               << round;
}

TEST_F(Hopper, NamedBarriersVoteApart) {
  Sums expected(kTileRows * kTileRows);
  std::fill_n(expected.begin() + kGroup / 2, kGroup / 2, 1);
  EXPECT_EQ(run(vote, kGroup), expected);
  EXPECT_DEATH(run(vote, kGroup, kFewerArrivals), "waits at a named barrier");
  EXPECT_DEATH(run(vote, kGroup, kMoreArrivals), "disagree");
  EXPECT_DEATH(run(vote, kGroup, kMisaligned), "whole warps");
}

TEST_F(Hopper, LaunchNeedsItsDeviceAndWholeClusters) {
  EXPECT_EQ(start(vote, {1, 0, false, nullptr, 3, 2}, {}),
            cudaErrorInvalidClusterSize);
  for (int capability : {80, 89, 100}) {
    install({{capability}});
    EXPECT_EQ(start(vote, {}, {}), cudaErrorNoKernelImageForDevice);
  }
}

TEST_F(Hopper, TensorMapHasTheDriversConditions) {
  void (*const faults[])(Encoding &) = {
      [](Encoding &e) { e.rank = 0; },
      [](Encoding &e) { e.offset = 8; },
      [](Encoding &e) { e.extents[1] = 0; },
      [](Encoding &e) { e.extents[2] = (1ull << 32) + 1; },
      [](Encoding &e) { e.strides[0] -= 16; },
      [](Encoding &e) { e.strides[1] += 8; },
      [](Encoding &e) { e.strides[1] = 1ull << 40; },
      [](Encoding &e) { e.box[0] = 120; },
      [](Encoding &e) { e.box[0] = 256; },
      [](Encoding &e) { e.box[1] = 257; },
      [](Encoding &e) { e.steps[1] = 9; }};
  Array<char> matrix(kRows * kDepth);
  TensorMap map;
  for (const auto &fault : faults) {
    Encoding encoding;
    fault(encoding);
    EXPECT_EQ(encoding.encode(map, matrix.data), CUDA_ERROR_INVALID_VALUE)
        << &fault - faults;
  }
}
