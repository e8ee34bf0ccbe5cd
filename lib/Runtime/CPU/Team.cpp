//===- Team.cpp - The threads that share a job ----------------------------===//

#include "CPU/Team.h"
#include "Common/Allocated.h"

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <memory>
#include <omp.h>
#include <pthread.h>
#include <semaphore.h>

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
    constexpr int kSpins = 50000;
    for (int spin = 0; spin < kSpins; ++spin)
      if (sem_trywait(&count) == 0)
        return;
    // Only a signal makes it fail.
    while (sem_wait(&count) != 0) {
    }
  }

private:
  sem_t count;
};
} // namespace

class Team::Workers : public Allocated {
public:
  /// Starts as many of `wanted` as the system grants.
  explicit Workers(int wanted) : all(new Worker[wanted]) {
    for (; all && count < wanted; ++count) {
      Worker &worker = all[count];
      worker.owner = this;
      if (pthread_create(&worker.thread, nullptr, serve, &worker) != 0)
        break;
    }
  }

  void run(const Shares &next) {
    shares = next;
    int helpers = std::min(count, shares.parts - 1);
    for (int index = 0; index < helpers; ++index)
      all[index].start.post();
    shares.runShare(0, count + 1);
    for (int index = 0; index < helpers; ++index)
      done.wait();
  }

  void stop() {
    shares = {};
    for (int index = 0; index < count; ++index)
      all[index].start.post();
    for (int index = 0; index < count; ++index)
      pthread_join(all[index].thread, nullptr);
  }

private:
  struct Worker : Allocated {
    Workers *owner = nullptr;
    pthread_t thread = {};
    Semaphore start;
  };

  static void *serve(void *argument) {
    Worker &self = *static_cast<Worker *>(argument);
    Workers &owner = *self.owner;
    for (self.start.wait(); owner.shares.job; self.start.wait()) {
      owner.shares.runShare(int(&self - owner.all.get()) + 1, owner.count + 1);
      owner.done.post();
    }
    return nullptr;
  }

  std::unique_ptr<Worker[]> all;
  int count = 0;
  Shares shares;
  Semaphore done;
};

Team::~Team() {
  // A further fork has left the threads behind.
  if (workers && generation == forkCount)
    workers->stop();
  delete workers;
}

void Team::run(int size, int parts, Job job, void *data) {
  Shares shares = {parts, job, data};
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
    generation = forkCount;
  }
  if (workers)
    workers->run(shares);
  else
    shares.runShare(0, 1);
}
