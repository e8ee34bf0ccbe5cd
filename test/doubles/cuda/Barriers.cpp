//===- Barriers.cpp - Threads that wait for each other --------------------===//

#include "Block.h"
#include "HopperIntrinsics.h"

using namespace qrt;
using namespace qrt::emulator;

void cuda::awaitEarlierKernels() {
  Cluster &cluster = currentBlock->cluster;
  cluster.hasAwaitedKernels = true;
  if (!cluster.hasItsTurn)
    suspendFor({&cluster.hasItsTurn, 1, "for earlier kernels"});
}

static void gather(Gathering &gathering, const char *subject) {
  Wait wait = {&gathering.passes, gathering.passes + 1, subject};
  ++gathering.waiting;
  if (gathering.tryToPass())
    for (Block &block : currentBlock->cluster.blocks)
      block.hazards.passBarrier();
  suspendFor(wait);
}

void cuda::syncBlock() { gather(currentBlock->gathering, "for its block"); }

void cuda::syncCluster() {
  gather(currentBlock->cluster.gathering, "for its cluster");
}

void cuda::syncWarp() {
  runInWarp([](Thread *) {}, nullptr);
}

namespace {
struct NamedArrival {
  int barrier, threads;
  bool vote;
  std::shared_ptr<Meeting> meeting;
};
} // namespace

static void joinMeeting(Thread *lanes) {
  const auto &first = lanes->operandsAs<NamedArrival>();
  std::shared_ptr<Meeting> &meeting = currentBlock->meetings[first.barrier];
  if (!meeting)
    meeting = std::make_shared<Meeting>(Meeting{first.threads});
  for (int lane = 0; lane < kLanes; ++lane) {
    auto &own = lanes[lane].operandsAs<NamedArrival>();
    if (own.barrier != first.barrier || own.threads != meeting->expected)
      dieInThread("threads disagree on a named barrier or its count");
    own.meeting = meeting;
    meeting->vote |= own.vote;
    lanes[lane].wait = {&meeting->arrived, own.threads, "at a named barrier"};
  }
  meeting->arrived += kLanes;
  if (meeting->arrived < meeting->expected)
    return;
  meeting = nullptr;
  currentBlock->hazards.passBarrier();
}

bool cuda::syncThreads(int barrier, int threads, bool vote) {
  if (barrier < 1 || barrier >= kNamedBarriers || threads <= 0 ||
      threads % kLanes != 0)
    dieInThread("a named barrier is 1 to 15, and takes whole warps");
  NamedArrival arrival = {barrier, threads, vote, nullptr};
  runInWarp(joinMeeting, &arrival);
  return arrival.meeting->vote;
}
