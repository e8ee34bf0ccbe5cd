//===- Routing.cu - Sorting rows by expert --------------------------------===//

#include "CUDA/Kernels/Experts.h"
#include "CUDA/Kernels/Launch.h"
#include "Common/MoeChecks.h"

using namespace qrt;
using namespace qrt::cuda;

static constexpr int kThreads = 512;

namespace {
struct Listing {
  const Expert *experts[kListedExperts];
  int count;
  ExpertLoad *loads;
};

struct Sorting {
  Routing routing;
  Fault *fault;
};

/// How many of each the experts have taken so far.
struct Taken {
  int32_t slots, tiles;
};
} // namespace

QRT_KERNEL(kListedExperts, 1) listKernel(QRT_PARAMETER Listing p) {
  beginKernel();
  if (int index = threadIdx.x; index < p.count)
    p.loads[index] = {p.experts[index], 0, 0};
}

/// A counting sort in one block.
QRT_KERNEL(kThreads, 1) routeKernel(QRT_PARAMETER Sorting p) {
  const Routing &routing = p.routing;
  auto *taken = reinterpret_cast<Taken *>(sharedMemory());
  int thread = threadIdx.x;
  beginKernel();
  if (thread == 0)
    *taken = {};
  for (int row = thread; row < routing.rows; row += kThreads) {
    int64_t choice = routing.choices[row];
    bool exists = choice >= 0 && choice < routing.experts;
    if (!exists && choice != kNoExpert)
      *p.fault = Fault::ExpertChoice;
    // For now, the row's rank among those of its expert.
    routing.packedSlots[row] =
        exists ? addAtomically(&routing.loads[choice].rows, 1) : kZeroRow;
  }
  syncBlock();

  for (int index = thread; index < routing.experts; index += kThreads) {
    ExpertLoad &load = routing.loads[index];
    int rows = load.rows, size = routing.tileRows;
    if (rows == 0)
      continue;
    int slot = load.firstSlot = addAtomically(&taken->slots, rows);
    int tile = addAtomically(&taken->tiles, (rows + size - 1) / size);
    for (int done = 0; done < rows; done += size)
      routing.tiles[tile++] = {load.expert, slot + done,
                               lesser(rows - done, size)};
  }
  syncBlock();

  for (int tile = taken->tiles + thread; tile < routing.tileCount;
       tile += kThreads)
    routing.tiles[tile] = {};
  for (int row = thread; row < routing.rows; row += kThreads) {
    int rank = routing.packedSlots[row];
    if (rank == kZeroRow)
      continue;
    const ExpertLoad &load = routing.loads[routing.choices[row]];
    int slot = load.firstSlot + rank;
    routing.sourceRows[slot] = row;
    routing.packedSlots[row] = load.expert->isPacked ? slot : kSkippedRow;
  }
}

qrt_status qrt::cuda::listExperts(Context &context,
                                  const Expert *const *experts, int count,
                                  ExpertLoad *loads) {
  Listing listing = {{}, count, loads};
  std::copy_n(experts, count, listing.experts);
  return launch(context, listKernel, {{1, 1, 1}, kListedExperts}, listing);
}

qrt_status qrt::cuda::route(Context &context, const Routing &routing) {
  return launch(context, routeKernel, {{1, 1, 1}, kThreads, sizeof(Taken)},
                {routing, context.fault()});
}
