//===- Context.h - The CPU runtime's context --------------------*- C++ -*-===//

#ifndef QRT_CPU_CONTEXT_H
#define QRT_CPU_CONTEXT_H

#include "CPU/Kernels/Kernels.h"
#include "CPU/Team.h"
#include "Common/Buffer.h"
#include "Common/Checker.h"
#include "Common/Sizes.h"
#include "qrt/cpu.h"

namespace qrt::cpu {

struct Context : qrt_context {
  static constexpr RuntimeId kRuntime = kCpuRuntime;

  using Options = qrt_context_options;

  Context() { runtime = kRuntime; }

  /// `options` may be null.
  qrt_status create(const Options *options);
  /// Takes the instruction set that QRT_ISA names, else the CPU's best.
  qrt_status selectIsa();
  /// Gives the buffers of a lowered model. Growing discards their contents.
  qrt_status reserveArena(int64_t bytes, void *&base);

  const Kernels &kernels() const { return *isaKernels; }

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
    auto job = [](void *data, int part) { (*static_cast<Body *>(data))(part); };
    team.run(threads, parts, job, &body);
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

  const char *isaName = "portable";
  const Kernels *isaKernels = &kPortableKernels;
  int threads = 1;
  mutable Team team;
  bool allowsFloatWinograd = false;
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
