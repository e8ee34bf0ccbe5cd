//===- Team.cpp - The threads that share a job ----------------------------===//

#include "CPU/Team.h"
#include "Common/Allocated.h"

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstring>
#include <memory>
#include <omp.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <utility>

/// GCC's `#pragma omp parallel`, which LLVM's OpenMP library implements too.
/// Clang's pragma would tie a compiled model to LLVM's.
extern "C" void GOMP_parallel(void (*work)(void *), void *data,
                              unsigned threads, unsigned flags);

using namespace qrt::cpu;

/// The forks between the start of the program and this process.
static unsigned forkCount = 0;

/// Linux sets PF_FORKNOEXEC in a process's flags from fork until exec.
static bool wasForked() {
  constexpr unsigned kForkedWithoutExec = 0x40;
  std::FILE *file = std::fopen("/proc/self/stat", "re");
  if (!file)
    return false;
  char text[256];
  text[std::fread(text, 1, sizeof(text) - 1, file)] = '\0';
  std::fclose(file);
  // "pid (name) state parent group session terminal foreground flags"
  const char *fields = std::strrchr(text, ')');
  unsigned flags = 0;
  return fields &&
         std::sscanf(fields, ") %*s %*s %*s %*s %*s %*s %u", &flags) == 1 &&
         (flags & kForkedWithoutExec);
}

/// A child may load this code after its parent has used OpenMP.
__attribute__((constructor)) static void watchForks() {
  forkCount = wasForked();
  pthread_atfork(nullptr, nullptr, [] { ++forkCount; });
}

namespace {
struct Shares {
  void runShare(int member, int members) const {
    for (int part = member; part < parts; part += members)
      job(data, part);
  }

  int parts = 0;
  Team::Job job = nullptr;
  void *data = nullptr;
};

class Semaphore {
public:
  Semaphore() { sem_init(&count, /*pshared=*/0, 0); }
  Semaphore(const Semaphore &) = delete;
  Semaphore &operator=(const Semaphore &) = delete;
  ~Semaphore() { sem_destroy(&count); }

  void post() { sem_post(&count); }
  void wait() {
    // The next job of a run usually comes sooner than a sleeper would wake.
    // Yielding lets the thread that will post run, if the two share a core.
    constexpr int kYields = 512, kSpinsBetween = 64;
    for (int round = 0; round < kYields; ++round, sched_yield())
      for (int spin = 0; spin < kSpinsBetween; ++spin, relax())
        if (sem_trywait(&count) == 0)
          return;
    // Only a signal makes it fail.
    while (sem_wait(&count) != 0) {
    }
  }

private:
  /// Leaves the core's units to its other hardware thread.
  static void relax() {
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
  }

  /// No other data shares the cache line on which a thread spins.
  [[maybe_unused]] char before[64] = {};
  sem_t count;
  [[maybe_unused]] char after[64] = {};
};
} // namespace

class Team::Workers : public Allocated {
public:
  explicit Workers(int wanted)
      : all(new Worker[wanted]), capacity(all ? wanted : 0) {}

  /// Starts as many threads as the system grants.
  void startThreads() {
    auto start = [](void *argument) -> void * {
      Worker &self = *static_cast<Worker *>(argument);
      self.owner->serve(int(&self - self.owner->all.get()));
      return nullptr;
    };
    for (; count < capacity; ++count) {
      Worker &worker = all[count];
      worker.owner = this;
      if (pthread_create(&worker.thread, nullptr, start, &worker) != 0)
        break;
    }
  }
  void stopThreads() {
    dismiss();
    for (int index = 0; index < count; ++index)
      pthread_join(all[index].thread, nullptr);
  }

  /// Comes before the threads of another pool call `serve`.
  void recall() { isDismissed = false; }
  /// Says how many of them do.
  void expect(int threads) { count = std::min(threads, capacity); }
  /// Runs the shares of worker `index` until `dismiss`.
  void serve(int index) {
    if (index >= capacity)
      return;
    Worker &self = all[index];
    for (self.start.wait(); !isDismissed; self.start.wait())
      if (self.hasShare.exchange(false)) {
        shares.runShare(index + 1, count + 1);
        done.post();
      }
  }

  /// With `takesOver`, the caller also runs the shares that no worker has begun
  /// by then, so a worker that has lost its core holds nothing up.
  void run(const Shares &next, bool takesOver) {
    shares = next;
    int helpers = std::min(count, shares.parts - 1), busy = 0;
    for (int index = 0; index < helpers; ++index) {
      all[index].hasShare.store(true, std::memory_order_release);
      all[index].start.post();
    }
    shares.runShare(0, count + 1);
    for (int index = 0; index < helpers; ++index) {
      std::atomic<bool> &hasShare = all[index].hasShare;
      if (takesOver && hasShare && hasShare.exchange(false))
        shares.runShare(index + 1, count + 1);
      else
        ++busy;
    }
    for (; busy > 0; --busy)
      done.wait();
  }

  void dismiss() {
    isDismissed = true;
    for (int index = 0; index < count; ++index)
      all[index].start.post();
  }

private:
  struct Worker : Allocated {
    Workers *owner = nullptr;
    pthread_t thread = {};
    /// It may have been posted for a share that the caller has since taken.
    Semaphore start;
    std::atomic<bool> hasShare = false;
  };

  std::unique_ptr<Worker[]> all;
  const int capacity;
  int count = 0;
  std::atomic<bool> isDismissed = false;
  Shares shares;
  Semaphore done;
};

Team::~Team() {
  // A further fork has left the threads behind.
  if (workers && generation == forkCount)
    workers->stopThreads();
  delete workers;
  delete regionWorkers;
}

void Team::run(int size, int parts, Job job, void *data) {
  Shares shares = {parts, job, data};
  ++jobs;
  if (isTogether)
    return regionWorkers->run(shares, /*takesOver=*/true);
  if (forkCount == 0) {
    // Resizing the team is slow, so spare threads join and idle. OpenMP may
    // also grant fewer threads than requested.
    auto work = [](void *shares) {
      static_cast<Shares *>(shares)->runShare(omp_get_thread_num(),
                                              omp_get_num_threads());
    };
    return GOMP_parallel(work, &shares, size, /*flags=*/0);
  }
  if (generation != forkCount) {
    delete workers;
    workers = new Workers(std::min(size, omp_get_thread_limit()) - 1);
    if (workers)
      workers->startThreads();
    generation = forkCount;
  }
  if (workers)
    workers->run(shares, /*takesOver=*/false);
  else
    shares.runShare(0, 1);
}

void Team::keepTogether(int size, void (*body)(void *), void *data) {
  // The last run shows whether this one has enough jobs to wake the threads.
  constexpr long kFewestJobs = 4;
  if (size > 1 && !regionWorkers)
    regionWorkers = new Workers(size - 1);
  if (isTogether || std::exchange(jobs, 0) < kFewestJobs || forkCount != 0 ||
      !regionWorkers)
    return body(data);
  regionWorkers->recall();
  auto work = [&] {
    if (int member = omp_get_thread_num(); member != 0)
      return regionWorkers->serve(member - 1);
    regionWorkers->expect(omp_get_num_threads() - 1);
    isTogether = true;
    body(data);
    isTogether = false;
    regionWorkers->dismiss();
  };
  GOMP_parallel([](void *own) { (*static_cast<decltype(work) *>(own))(); },
                &work, size, /*flags=*/0);
}
