//===- Context.h - The CPU runtime's context --------------------*- C++ -*-===//

#ifndef QRT_CPU_CONTEXT_H
#define QRT_CPU_CONTEXT_H

#include "CPU/Isa.h"
#include "Common/Buffer.h"
#include "Common/Sizes.h"
#include "qrt/cpu.h"

#include <omp.h>

/// GCC's `#pragma omp parallel`, which LLVM's OpenMP library implements too.
/// Clang's pragma would tie a compiled model to LLVM's.
extern "C" void GOMP_parallel(void (*work)(void *), void *data,
                              unsigned threads, unsigned flags);

namespace qrt::cpu {

struct Context : qrt_context {
  const Kernels &kernels() const { return *isa->kernels; }

  /// How many threads a job of about `cycles` keeps usefully busy.
  int threadsFor(double cycles) const {
    // About what it costs to wake a thread and wait for it.
    constexpr double kCyclesPerThread = 4000;
    return int(std::clamp<double>(cycles / kCyclesPerThread, 1, threads));
  }

  /// Calls body(part) for each part in [0, parts), at most one a thread.
  template <typename Body>
  void runParts(int parts, Body body) const {
    if (parts == 1)
      return body(0);
    // Resizing the team is slow, so spare threads join and idle. OpenMP may
    // also grant fewer threads than requested.
    auto work = [&] {
      for (int part = omp_get_thread_num(); part < parts;
           part += omp_get_num_threads())
        body(part);
    };
    GOMP_parallel([](void *data) { (*static_cast<decltype(work) *>(data))(); },
                  &work, threads, /*flags=*/0);
  }

  /// Calls body(range) on non-empty ranges that cover [0, count).
  template <typename Body>
  void runRanges(int64_t count, double cyclesPerItem, Body body) const {
    if (count == 0)
      return;
    int parts =
        int(std::min<int64_t>(threadsFor(count * cyclesPerItem), count));
    runParts(parts, [&](int part) { body(Range{0, count}.part(part, parts)); });
  }

  const Isa *isa = &portableIsa();
  int threads = 1;
  qrt_context *accelerator = nullptr;
  /// Scratch memory of the current call.
  Buffer workspace;
  /// The sorted rows of qrt_cpu_moe, whose experts use the workspace.
  Buffer routing;
  /// The lowered model's tensors.
  Buffer arena;
  BufferMap outputCopies;
};

inline Context &unwrap(qrt_context *context) {
  return *static_cast<Context *>(context);
}

} // namespace qrt::cpu

#endif // QRT_CPU_CONTEXT_H
