//===- Control.h - What a test may do to the emulated machine ---*- C++ -*-===//

#ifndef QRT_DOUBLES_CONTROL_H
#define QRT_DOUBLES_CONTROL_H

#include <cuda_runtime_api.h>

#include <string>
#include <vector>

namespace qrt::emulator {

struct Setup {
  /// Each device's compute capability: 75, 80, 89, 90 or 100.
  std::vector<int> devices = {90};
  bool hasDriver = true;
  /// Decides the order of blocks, warps and lanes.
  unsigned seed = 1;
};

/// Replaces the machine, which must hold no resources. The first one follows
/// QRT_EMULATED_DEVICE and QRT_EMULATOR_SEED.
void install(const Setup &setup);

/// In place of a function's name: a kernel as it runs. Its error is sticky.
inline constexpr char kRunningKernel[] = "a running kernel";

/// After `skipped` more calls of `function`, the next one gives `code`.
void injectFailure(const std::string &function, int skipped, int code);
/// Tells whether the failure happened, and forgets it and any sticky error.
bool withdrawFailure();

/// Allocations, streams, graphs, libraries and cuBLASLt handles. Any that are
/// left at the end fail the program.
size_t countResources();

/// A kernel of cudaLibraryLoadData does not run; it leaves this.
struct LoadedLaunch {
  std::string name;
  dim3 blocks, threads;
};
const std::vector<LoadedLaunch> &loadedLaunches();

} // namespace qrt::emulator

#endif // QRT_DOUBLES_CONTROL_H
