//===- Warpgroups.cpp - wgmma, after NVIDIA's PTX ISA ---------------------===//
//
// A product holds its operands in shared memory from its start. Each warp reads
// them and adds to its sums only at the wait, once no thread can go on.
//
//===----------------------------------------------------------------------===//

#include "Block.h"
#include "HopperIntrinsics.h"

using namespace qrt;
using namespace qrt::emulator;

static constexpr int kWarpRows = 16, kGroupWarps = 4;
static constexpr uint32_t kOperandBytes = 32;

static void addToTrace(uint64_t value) {
  currentThread->trace = (currentThread->trace + value + 1) * 0x100000001b3;
}

void emulator::setRegisterCount(int count) {
  addToTrace(count);
  cuda::syncWarp();
}

void cuda::showStoresToProducts() { currentBlock->tileRows.fence(); }

void cuda::beginProducts() { currentThread->hasBegunProducts = true; }

void cuda::commitProducts() {
  addToTrace(0);
  ++currentThread->productGroups;
}

/// The shared address of the rows of `a` that this thread's warp multiplies.
static uint32_t findOwnRows(uint32_t a, const Block &block,
                            const Thread &thread) {
  size_t warp = (&thread - block.threads.data()) / kLanes % kGroupWarps;
  return a + warp * kWarpRows * kRowBytes;
}

static void holdOperand(uint32_t address, int rows) {
  if (address % kPatternBytes > kRowBytes - kOperandBytes)
    dieInThread("an operand of wgmma does not start in row 0 of 8");
  char *first = currentBlock->shared.at(address - address % kRowBytes);
  if (!currentBlock->shared.contains(first, rows * kRowBytes))
    dieInThread("an operand of wgmma is outside shared memory");
  if (__asan_region_is_poisoned(first, rows * kRowBytes))
    dieInThread("a copy to an operand of this wgmma is in flight");
  dieOnHazard(currentBlock->tileRows.beginReading(address, rows));
}

void emulator::startProduct(void *sums, int columns, const uint32_t *fragment,
                            uint32_t a, uint32_t b) {
  Thread &thread = *currentThread;
  if (!thread.hasBegunProducts)
    dieInThread("no wgmma.fence comes before this wgmma");
  addToTrace(uint64_t(columns) << 48 | uint64_t(a) << 24 | b);
  WarpgroupProduct product = {
      sums, columns, 0, b * kPieceBytes, {}, thread.productGroups};
  if (fragment)
    std::copy_n(fragment, std::size(product.fragment), product.fragment);
  else
    product.a = findOwnRows(a * kPieceBytes, *currentBlock, thread);
  thread.products.push_back(product);
  if ((&thread - currentBlock->threads.data()) % kLanes != 0)
    return;
  holdOperand(product.b, columns);
  if (!fragment)
    holdOperand(product.a, kWarpRows);
}

/// Reads kOperandBytes of one row, whose elements are f16 or int8_t.
template <typename Element, int Depth>
static void readRow(const SharedMemory &shared, uint32_t address,
                    float (&values)[Depth]) {
  for (int half = 0; half < 2; ++half) {
    const auto *piece = reinterpret_cast<const Element *>(
        shared.at(swizzle(address + half * kPieceBytes)));
    for (int k = 0; k < Depth / 2; ++k)
      values[half * Depth / 2 + k] =
          sizeof(Element) == 1 ? piece[k] : cuda::widenHalf(piece[k]);
  }
}

/// One warp's part of its lanes' product number `index`. The fragments are
/// those of mma, side by side. f32 holds a sum of 32 products of bytes exactly.
template <typename Element, typename Sum>
static void multiplyRows(Block &block, Thread *lanes, size_t index) {
  constexpr int kDepth = kOperandBytes / sizeof(Element);
  const WarpgroupProduct &product = lanes->products[index];
  float a[kDepth][kWarpRows], line[kDepth];
  Sum *sums[kLanes];
  for (int lane = 0; lane < kLanes; ++lane) {
    const WarpgroupProduct &own = lanes[lane].products[index];
    sums[lane] = static_cast<Sum *>(own.sums);
    for (int i = 0; i < 8 && !product.a; ++i)
      a[i / 4 * 8 + lane % 4 * 2 + i % 2][lane / 4 + i / 2 % 2 * 8] =
          cuda::widenHalf(own.fragment[i / 2] >> i % 2 * 16);
  }
  for (int row = 0; row < kWarpRows && product.a; ++row) {
    readRow<Element>(block.shared, product.a + row * kRowBytes, line);
    for (int k = 0; k < kDepth; ++k)
      a[k][row] = line[k];
  }

  using Column = float __attribute__((vector_size(sizeof(a[0])), aligned(4)));
  for (int column = 0; column < product.columns; ++column) {
    readRow<Element>(block.shared, product.b + column * kRowBytes, line);
    Column terms = {};
    for (int k = 0; k < kDepth; ++k)
      terms += *reinterpret_cast<const Column *>(a[k]) * line[k];
    for (int row = 0; row < kWarpRows; ++row) {
      Sum &sum = sums[row % 8 * 4 + column % 8 / 2]
                     [column / 8 * 4 + row / 8 * 2 + column % 2];
      sum +=
          std::conditional_t<sizeof(Element) == 1, int32_t, float>(terms[row]);
    }
  }
  block.tileRows.endReading(product.b, product.columns);
  if (product.a)
    block.tileRows.endReading(product.a, kWarpRows);
}

static void finishGroups(Block &block, Thread *lanes, int64_t groups) {
  size_t count = 0;
  for (const WarpgroupProduct &product : lanes->products) {
    if (product.group >= groups)
      break;
    if (product.a)
      multiplyRows<int8_t, uint32_t>(block, lanes, count++);
    else
      multiplyRows<uint16_t, float>(block, lanes, count++);
  }
  for (Thread *lane = lanes; lane < lanes + kLanes; ++lane) {
    lane->products.erase(lane->products.begin(),
                         lane->products.begin() + count);
    lane->finishedProductGroups = groups;
    // The thread may now use its sums.
    lane->hasBegunProducts &= !lane->products.empty();
  }
}

static void awaitGroups(Thread *lanes) {
  int64_t groups = lanes->productGroups - lanes->operandsAs<int>();
  for (Thread *lane = lanes; lane < lanes + kLanes; ++lane) {
    if (lane->trace != lanes->trace)
      dieInThread("the lanes of a warp disagree on their wgmma");
    lane->wait = {&lane->finishedProductGroups, groups, "for wgmma"};
  }
  if (Block *block = currentBlock; !lanes->wait.isOver())
    block->cluster.lateWork.emplace_back(
        [=] { finishGroups(*block, lanes, groups); });
}

void emulator::awaitProductGroups(int pending) {
  addToTrace(pending);
  runInWarp(awaitGroups, &pending);
}
