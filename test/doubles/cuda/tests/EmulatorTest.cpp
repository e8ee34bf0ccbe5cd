//===- EmulatorTest.cpp - Faulty kernels fail under the emulator ----------===//

#include "CUDA/Kernels/Quads.h"
#include "Fixture.h"

#include <cmath>
#include <numeric>

using namespace qrt::cuda;
using namespace qrt::emulator;

using Emulator = Fixture;
using Values = std::vector<uint32_t>;

static constexpr unsigned kThreads = 64;
static constexpr Placement kBlock = {kThreads, 2 * kThreads * sizeof(Words)};
static constexpr char kPoisoned[] = "AddressSanitizer: use-after-poison";

namespace {
enum Flaw {
  kNone,
  kNoBarrier,
  kNoSecondBarrier,
  kNoWait,
  kShortWait,
  kNoCommit,
  kTwoCopies,
  kMisaligned,
  kPastSource,
  kPastTarget,
  kEarlyRead,
};

struct Job {
  uint32_t *input, *output;
  Flaw flaw;
};
} // namespace

static Values counting(size_t count) {
  Values values(count);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

/// The output of one block, whose input counts from 0.
static Values run(void (*kernel)(Job), Flaw flaw = kNone) {
  Array<uint32_t> input(counting(2 * kThreads * kQuad)), output(kThreads);
  EXPECT_EQ(start(kernel, kBlock, {input.data, output.data, flaw}),
            cudaSuccess);
  return output.read();
}

static uint32_t *sharedWords() {
  return reinterpret_cast<uint32_t *>(sharedMemory());
}

/// Swaps values with the thread `Mask` away, and back.
template <unsigned Mask>
QRT_KERNEL(kThreads, 1)
swapTwice(Job job) {
  uint32_t value = job.input[threadIdx.x];
  for (int round = 0; round < 2; ++round) {
    sharedWords()[threadIdx.x] = value;
    if (job.flaw != kNoBarrier)
      syncBlock();
    value = sharedWords()[threadIdx.x ^ Mask];
    if (job.flaw != kNoSecondBarrier)
      syncBlock();
  }
  job.output[threadIdx.x] = value;
}

TEST_F(Emulator, MissingBarrierShowsBetweenLanesAndWarps) {
  for (unsigned seed = 0; seed < 8; ++seed)
    for (auto *kernel : {swapTwice<1>, swapTwice<kWarpLanes>}) {
      install({{90}, true, seed});
      EXPECT_EQ(run(kernel), counting(kThreads));
      EXPECT_NE(run(kernel, kNoBarrier), counting(kThreads));
      EXPECT_NE(run(kernel, kNoSecondBarrier), counting(kThreads));
    }
}

/// Two groups of copies, and a use of the first.
QRT_KERNEL(kThreads, 1) pipeline(Job job) {
  unsigned own = threadIdx.x * kQuad, half = kThreads * kQuad;
  copyAsync(sharedWords() + own, job.input + own + (job.flaw == kMisaligned));
  commitCopies();
  unsigned second = own + half;
  copyAsync(sharedWords() + (job.flaw == kTwoCopies    ? own
                             : job.flaw == kPastTarget ? second + kQuad
                                                       : second),
            job.input + second + (job.flaw == kPastSource ? kQuad : 0));
  if (job.flaw != kNoCommit)
    commitCopies();
  if (job.flaw == kShortWait)
    awaitCopies<2>();
  else if (job.flaw != kNoWait)
    awaitCopies<1>();
  if (job.flaw != kNoBarrier)
    syncBlock();
  job.output[threadIdx.x] = sharedWords()[threadIdx.x];
}

TEST_F(Emulator, CopyLandsOnlyAtItsWait) {
  EXPECT_EQ(run(pipeline), counting(kThreads));
  for (Flaw flaw : {kNoWait, kShortWait, kNoCommit})
    EXPECT_DEATH(run(pipeline, flaw), kPoisoned) << flaw;
  // The reader may come before the copy is even issued.
  EXPECT_DEATH(
      if (run(pipeline, kNoBarrier) != counting(kThreads)) std::abort(), "");
}

TEST_F(Emulator, CopyChecksItsAddresses) {
  EXPECT_DEATH(run(pipeline, kMisaligned), "not aligned to 16");
  EXPECT_DEATH(run(pipeline, kTwoCopies), "same target is in flight");
  EXPECT_DEATH(run(pipeline, kPastSource), "outside the device's memory");
  EXPECT_DEATH(run(pipeline, kPastTarget), "outside shared memory");
}

/// Copies the same words into one place again and again, and loads those of the
/// thread `Mask` away. So no order of threads gives a wrong result.
template <unsigned Mask>
QRT_KERNEL(kThreads, 1)
refill(Job job) {
  unsigned own = threadIdx.x * kQuad;
  for (int round = 0; round < 3; ++round) {
    copyAsync(sharedWords() + own, job.input + own);
    commitCopies();
    awaitCopies<0>();
    if (job.flaw != kNoBarrier || round == 0)
      syncBlock();
    Words other = loadVector<Words>(sharedWords() + (own ^ Mask * kQuad));
    job.output[threadIdx.x] = other[0] / kQuad ^ Mask;
    if (job.flaw != kNoSecondBarrier)
      syncBlock();
  }
}

TEST_F(Emulator, HazardShowsThoughTheResultIsRight) {
  EXPECT_EQ(run(refill<0>, kNoBarrier), counting(kThreads));
  for (auto *kernel : {refill<1>, refill<kWarpLanes>}) {
    EXPECT_EQ(run(kernel), counting(kThreads));
    for (Flaw flaw : {kNoBarrier, kNoSecondBarrier})
      EXPECT_DEATH(run(kernel, flaw), "no barrier orders") << flaw;
  }
}

template <int Offset>
QRT_KERNEL(kThreads, 1)
readShared(Job job) {
  job.output[threadIdx.x] = sharedWords()[Offset];
}

template <int From, int To>
QRT_KERNEL(kThreads, 1)
moveVector(Job job) {
  storeWords(job.output + To, loadVector<Words>(job.input + From).values);
}

QRT_KERNEL(kThreads, 1) writePastTheEnd(Job job) {
  job.output[threadIdx.x + 1] = 0;
}

TEST_F(Emulator, MemoryIsChecked) {
  constexpr int kCount = kBlock.sharedBytes / sizeof(uint32_t);
  run(swapTwice<1>);
  EXPECT_EQ(run(readShared<0>), Values(kThreads, UINT32_MAX));
  run(readShared<kCount - 1>);
  EXPECT_DEATH(run(readShared<kCount>), kPoisoned);
  EXPECT_DEATH(run(readShared<-1>), kPoisoned);
  EXPECT_DEATH(run(writePastTheEnd), "heap-buffer-overflow");
  run(moveVector<4, 60>);
  EXPECT_DEATH(run(moveVector<2, 0>), "misaligned");
  EXPECT_DEATH(run(moveVector<0, 2>), "misaligned");
  EXPECT_DEATH(run(moveVector<-4, 0>), "outside the device's memory");
  EXPECT_DEATH(run(moveVector<0, 64>), "outside the device's memory");
  EXPECT_DEATH(
      {
        Words host = {};
        Array<uint32_t> output(kQuad);
        start(moveVector<0, 0>, {}, {host.values, output.data, kNone});
        output.read();
      },
      "outside the device's memory");
}

QRT_KERNEL(kThreads, 1) shuffleTwice(Job job) {
  if (job.flaw == kNone || threadIdx.x != 5)
    job.output[threadIdx.x] = shuffleXor(shuffleXor(threadIdx.x, 1), 18) ^ 19;
}

TEST_F(Emulator, ShuffleNeedsTheWholeWarp) {
  EXPECT_EQ(run(shuffleTwice), counting(kThreads));
  EXPECT_DEATH(run(shuffleTwice, kNoWait), "only a part of the warp");
}

QRT_KERNEL(kThreads, 1) takeTicket(Job job) {
  job.output[blockIdx.x * blockDim.x + threadIdx.x] =
      addAtomically(reinterpret_cast<int32_t *>(job.input), 1);
}

TEST_F(Emulator, TheSeedDecidesTheOrder) {
  for (unsigned threads : {1u, 32u, kThreads}) {
    auto order = [&](unsigned seed) {
      install({{90}, true, seed});
      Array<uint32_t> counter(Values{0}), tickets(4 * kThreads);
      start(takeTicket, {threads, 0, false, nullptr, 4 * kThreads / threads},
            {counter.data, tickets.data, kNone});
      return tickets.read();
    };
    Values first = order(1);
    EXPECT_EQ(first, order(1));
    EXPECT_NE(first, order(2));
    std::sort(first.begin(), first.end());
    EXPECT_EQ(first, counting(4 * kThreads));
  }
}

QRT_KERNEL(kThreads, 1) forward(Job job) {
  uint32_t early = job.input[threadIdx.x];
  if (job.flaw != kNoWait)
    beginKernel();
  job.output[threadIdx.x] =
      job.flaw == kEarlyRead ? early : job.input[threadIdx.x];
}

TEST_F(Emulator, OverlappingKernelStartsEarly) {
  auto chain = [](Flaw flaw, int kernelsBetween = 0) {
    Array<uint32_t> input(counting(kThreads)), middle(kThreads), last(kThreads);
    start(forward, {kThreads, 0, true}, {input.data, middle.data, kNone});
    while (kernelsBetween-- > 0)
      start(forward, {kThreads, 0, true}, {input.data, input.data, kNone});
    start(forward, {kThreads, 0, true}, {middle.data, last.data, flaw});
    return last.read();
  };
  EXPECT_EQ(chain(kNone), counting(kThreads));
  EXPECT_NE(chain(kEarlyRead), counting(kThreads));
  EXPECT_EQ(chain(kNone, 2), counting(kThreads));
  EXPECT_NE(chain(kEarlyRead, 2), counting(kThreads));
  EXPECT_DEATH(chain(kNoWait), "without waiting for earlier ones");
}

static int elementOfA(int row, int k) { return (row * 7 + k * k) % 23 - 11; }
static int elementOfB(int k, int column) {
  return (k * 5 + column * 3) % 19 - 9;
}

/// Counts the wrong sums of both forms of mma. The elements are placed one by
/// one, as the PTX ISA's tables place them.
QRT_KERNEL(kThreads, 1) multiplyBoth(Job job) {
  int group = threadIdx.x % kWarpLanes >> 2, member = threadIdx.x % 4;
  uint32_t halfA[4] = {}, halfB[2] = {}, byteA[4] = {}, byteB[2] = {};
  for (int i = 0; i < 8; ++i) {
    int row = i < 2 || (4 <= i && i < 6) ? group : group + 8;
    int k = member * 2 + (i & 1) + (i < 4 ? 0 : 8);
    halfA[i / 2] |= packHalves(elementOfA(row, k), 0) << i % 2 * 16;
    k = member * 4 + (i & 3) + (i < 4 ? 0 : 16);
    byteB[i / 4] |= uint32_t(uint8_t(elementOfB(k, group))) << i % 4 * 8;
  }
  for (int i = 0; i < 4; ++i) {
    int k = member * 2 + (i & 1) + (i < 2 ? 0 : 8);
    halfB[i / 2] |= packHalves(elementOfB(k, group), 0) << i % 2 * 16;
  }
  for (int i = 0; i < 16; ++i) {
    int row = i < 4 || (8 <= i && i < 12) ? group : group + 8;
    int k = member * 4 + (i & 3) + (i < 8 ? 0 : 16);
    byteA[i / 4] |= uint32_t(uint8_t(elementOfA(row, k))) << i % 4 * 8;
  }
  float reals[4] = {0, 1, 2, 3};
  int32_t integers[4] = {0, 1, 2, 3};
  multiplyHalves(reals, halfA, halfB[0], halfB[1]);
  multiplyBytes(integers, byteA, byteB[0], byteB[1]);
  for (int i = 0; i < 4; ++i)
    for (int k = 0; k < 32; ++k) {
      int term = elementOfA(i < 2 ? group : group + 8, k) *
                 elementOfB(k, member * 2 + (i & 1));
      reals[i] -= k < 16 ? term : 0;
      integers[i] -= term;
    }
  job.output[threadIdx.x] = 0;
  for (int i = 0; i < 4; ++i)
    job.output[threadIdx.x] += (reals[i] != i) + (integers[i] != i);
}

TEST_F(Emulator, FragmentsOfMma) {
  EXPECT_EQ(run(multiplyBoth), Values(kThreads, 0));
}

TEST_F(Emulator, EveryHalfAndEveryTie) {
  for (uint32_t bits = 0; bits < 0x7c00; ++bits) {
    auto valueOf = [](uint32_t half) {
      int exponent = half >> 10;
      return std::ldexp(float(half % 1024 + (exponent ? 1024 : 0)),
                        std::max(exponent, 1) - 25);
    };
    float value = valueOf(bits), tie = (value + valueOf(bits + 1)) / 2;
    ASSERT_EQ(widenHalf(bits | 0x8000), -value);
    ASSERT_EQ(packHalves(value, -tie), bits | (0x8000 + bits + bits % 2) << 16);
    ASSERT_EQ(packHalves(std::nextafter(tie, 0.f), std::nextafter(tie, 1e9f)),
              bits | (bits + 1) << 16);
  }
  EXPECT_EQ(packHalves(NAN, -1e9f), 0xfc007fffu);
  EXPECT_EQ(widenHalf(0x7c00), INFINITY);
  EXPECT_TRUE(std::isnan(widenHalf(0x7c01)));
  EXPECT_EQ(packBfloats(0x1.01p0f, 0x1.03p0f), 0x3f823f80u);
  EXPECT_EQ(packBfloats(NAN, 0x1.ffp127f), 0x7f807fffu);
  EXPECT_EQ(subtractHalves(packHalves(1031, 1), packHalves(1032, 0.25f)),
            packHalves(-1, 0.75f));
  // The second product is a tie between two subnormal numbers.
  EXPECT_EQ(
      scaleHalves(packHalves(-3, 0x3p-24f), repeatHalf(packHalves(7, 0.5f), 1)),
      packHalves(-1.5f, 0x2p-24f));
  EXPECT_EQ(pickBytes(0x33221100, 0x77665544, 0x0752), 0x00775522u);
}

TEST_F(Emulator, BoundsTreatNaNAsPtxDoes) {
  EXPECT_EQ(lesserNumber(NAN, 2), 2);
  EXPECT_EQ(lesserNumber(2, NAN), 2);
  EXPECT_TRUE(std::signbit(lesserNumber(0.0f, -0.0f)));
  EXPECT_TRUE(std::isnan(clampKeepingNaN(NAN, 0, 1)));
  EXPECT_FALSE(std::signbit(clampKeepingNaN(-0.0f, 0, 1)));
  EXPECT_EQ(clampKeepingNaN(-INFINITY, -2, 1), -2);
  EXPECT_EQ(clampKeepingNaN(3, -2, 1), 1);
}
