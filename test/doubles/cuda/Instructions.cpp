//===- Instructions.cpp - PTX arithmetic, after NVIDIA's PTX ISA ----------===//

#include "Block.h"
#include "HopperIntrinsics.h"

#include <cmath>

using namespace qrt;
using namespace qrt::cuda;
using namespace qrt::emulator;

/// What every conversion to 16 bits makes of NaN.
static constexpr uint32_t kCanonicalNaN = 0x7fff;

/// Drops the low `count` bits, and rounds to nearest even.
static uint32_t roundOff(uint32_t bits, int count) {
  return (bits + (1u << (count - 1)) - 1 + (bits >> count & 1)) >> count;
}

static uint32_t narrowToHalf(float value) {
  if (std::isnan(value))
    return kCanonicalNaN;
  uint32_t sign = bitsOf(value) >> 16 & 0x8000;
  float magnitude = std::abs(value);
  if (magnitude >= 0x1p16f)
    return sign | 0x7c00;
  // The spacing of f32 above 0.5 is that of subnormal f16.
  if (magnitude < 0x1p-14f)
    return sign | (bitsOf(magnitude + 0.5f) - bitsOf(0.5f));
  return sign | roundOff(bitsOf(magnitude) - ((127 - 15) << 23), 13);
}

static uint32_t narrowToBfloat(float value) {
  return std::isnan(value) ? kCanonicalNaN : roundOff(bitsOf(value), 16);
}

float cuda::widenHalf(uint16_t bits) {
  uint32_t magnitude = bits & 0x7fff, sign = uint32_t(bits & 0x8000) << 16;
  if (magnitude < 0x400)
    return floatOf(sign | bitsOf(float(magnitude) * 0x1p-24f));
  uint32_t bias = magnitude >= 0x7c00 ? 255 - 31 : 127 - 15;
  return floatOf(sign | ((magnitude << 13) + (bias << 23)));
}

uint32_t cuda::packHalves(float low, float high) {
  return narrowToHalf(low) | narrowToHalf(high) << 16;
}

uint32_t cuda::packBfloats(float low, float high) {
  return narrowToBfloat(low) | narrowToBfloat(high) << 16;
}

/// f32 has enough digits for the two roundings to act as one.
uint32_t cuda::subtractHalves(uint32_t a, uint32_t b) {
  return packHalves(widenHalf(a) - widenHalf(b),
                    widenHalf(a >> 16) - widenHalf(b >> 16));
}

/// f32 holds the product exactly.
uint32_t cuda::scaleHalves(uint32_t a, uint32_t b) {
  return packHalves(widenHalf(a) * widenHalf(b),
                    widenHalf(a >> 16) * widenHalf(b >> 16));
}

/// -0 is less than +0, and two NaN give the canonical one.
float cuda::lesserNumber(float a, float b) {
  if (std::isnan(a) && std::isnan(b))
    return floatOf(INT32_MAX);
  return std::isnan(b) || a < b || (a == b && std::signbit(a)) ? a : b;
}

float cuda::clampKeepingNaN(float value, float low, float high) {
  if (std::isnan(value) || std::isnan(low) || std::isnan(high))
    return floatOf(INT32_MAX);
  return lesserNumber(-lesserNumber(-value, -low), high);
}

uint32_t cuda::pickBytes(uint32_t low, uint32_t high, uint32_t choice) {
  uint64_t bytes = uint64_t(high) << 32 | low;
  uint32_t result = 0;
  for (int i = 0; i < 4; ++i)
    result |= uint32_t(bytes >> 8 * (choice >> 4 * i & 7) & 0xff) << 8 * i;
  return result;
}

namespace {
struct Shuffle {
  uint32_t value;
  /// The source is lane `(own & kept) ^ mask`.
  int kept, mask;
  uint32_t result;
};

struct MatrixRow {
  uint32_t row[4];
  uint32_t *pairs;
};

/// One lane's registers.
template <typename Sum>
struct Fragments {
  Sum *sums;
  const uint32_t *a;
  uint32_t b[2];
};

struct Halves {
  using Sum = float;
  static constexpr int kPerRegister = 2;
  static Sum element(uint32_t bits, int i) { return widenHalf(bits >> 16 * i); }
};

/// Sums wrap around, as they do without .satfinite.
struct Bytes {
  using Sum = uint32_t;
  static constexpr int kPerRegister = 4;
  static Sum element(uint32_t bits, int i) { return int8_t(bits >> 8 * i); }
};
} // namespace

static void shuffleLanes(Thread *lanes) {
  for (int lane = 0; lane < kLanes; ++lane) {
    auto &own = lanes[lane].operandsAs<Shuffle>();
    int other = ((lane & own.kept) ^ own.mask) & (kLanes - 1);
    own.result = lanes[other].operandsAs<Shuffle>().value;
  }
}

/// PTX leaves open which lane it is.
bool cuda::electLane() {
  syncWarp();
  return threadIdx.x % kLanes == 7;
}

uint32_t cuda::shuffleXor(uint32_t value, int mask) {
  Shuffle operands = {value, kLanes - 1, mask, 0};
  runInWarp(shuffleLanes, &operands);
  return operands.result;
}

uint32_t cuda::shuffleFrom(uint32_t value, int lane) {
  Shuffle operands = {value, 0, lane, 0};
  runInWarp(shuffleLanes, &operands);
  return operands.result;
}

static void spreadRows(Thread *lanes) {
  for (int lane = 0; lane < kLanes; ++lane)
    for (int matrix = 0; matrix < 4; ++matrix)
      lanes[lane].operandsAs<MatrixRow>().pairs[matrix] =
          lanes[8 * matrix + lane / 4].operandsAs<MatrixRow>().row[lane % 4];
}

void cuda::loadMatrices(const void *row, uint32_t (&pairs)[4]) {
  MatrixRow operands = {{}, pairs};
  constexpr size_t kBytes = sizeof(operands.row);
  if (!currentBlock->shared.contains(row, kBytes) ||
      __asan_address_is_poisoned(row))
    dieInThread("a row of ldmatrix is outside shared memory, or in flight");
  checkAccess(row, kBytes, kBytes, true);
  std::memcpy(operands.row, row, kBytes);
  runInWarp(spreadRows, &operands);
}

/// mma.m16n8k16 on f16 and mma.m16n8k32 on s8. With group = lane / 4 and
/// member = lane % 4, and n elements in a register, element i of register r is
///   A[group + 8 * (r % 2)][n * (member + 4 * (r / 2)) + i]
///   B[n * (member + 4 * r) + i][group]
/// and sum r is C[group + 8 * (r / 2)][2 * member + r % 2]. PTX leaves the
/// order and rounding of float sums open.
template <typename Type>
static void multiplyFragments(Thread *lanes) {
  using Sum = typename Type::Sum;
  constexpr int kCount = Type::kPerRegister, kDepth = 8 * kCount;
  Sum a[16][kDepth], b[kDepth][8], product[16][8] = {};
  for (int lane = 0; lane < kLanes; ++lane) {
    auto &own = lanes[lane].operandsAs<Fragments<Sum>>();
    int group = lane / 4, member = lane % 4;
    for (int i = 0; i < kCount; ++i) {
      for (int r = 0; r < 4; ++r)
        a[group + 8 * (r % 2)][kCount * (member + 4 * (r / 2)) + i] =
            Type::element(own.a[r], i);
      for (int r = 0; r < 2; ++r)
        b[kCount * (member + 4 * r) + i][group] = Type::element(own.b[r], i);
    }
  }
  for (int row = 0; row < 16; ++row)
    for (int k = 0; k < kDepth; ++k)
      for (int column = 0; column < 8; ++column)
        product[row][column] += a[row][k] * b[k][column];
  for (int lane = 0; lane < kLanes; ++lane)
    for (int r = 0; r < 4; ++r)
      lanes[lane].operandsAs<Fragments<Sum>>().sums[r] +=
          product[lane / 4 + 8 * (r / 2)][2 * (lane % 4) + r % 2];
}

void cuda::multiplyHalves(float (&sums)[4], const uint32_t (&a)[4], uint32_t b0,
                          uint32_t b1) {
  Fragments<float> operands = {sums, a, {b0, b1}};
  runInWarp(multiplyFragments<Halves>, &operands);
}

void cuda::multiplyBytes(int32_t (&sums)[4], const uint32_t (&a)[4],
                         uint32_t b0, uint32_t b1) {
  Fragments<uint32_t> operands = {
      reinterpret_cast<uint32_t *>(sums), a, {b0, b1}};
  runInWarp(multiplyFragments<Bytes>, &operands);
}
