//===- Model.h - A compiled model with its weights --------------*- C++ -*-===//

#ifndef QRT_DEPLOY_MODEL_H
#define QRT_DEPLOY_MODEL_H

#include "Common/Buffer.h"
#include "Deploy/Backend.h"
#include "Deploy/Description.h"
#include "Deploy/WeightsFile.h"

#include <atomic>

namespace qrt::deploy {

/// A function's code for this CPU, with its weights.
struct LoadedFunction : Allocated {
  ~LoadedFunction();

  const Variant *code = nullptr;
  /// The `weights` of qrt_run_fn.
  Buffer table;
};

/// Immutable once loaded, so instances share it.
struct Model : Allocated {
  explicit Model(const Description &description) : description(description) {}

  const Description &description;
  int32_t device = 0;
  WeightsFile file;
  /// One for each of the description's.
  std::unique_ptr<LoadedFunction[]> functions;
  /// The caller of load, and each instance.
  std::atomic<int64_t> owners{1};
};

struct Releaser {
  void operator()(Model *model) const;
  void operator()(qrt_context *context) const { closeContext(context); }
};
template <typename T>
using Owned = std::unique_ptr<T, Releaser>;

/// Holds the calling thread's last error.
qrt_context &threadErrors();
/// Passes a failure in `context` on to the thread, and returns `status`.
qrt_status publish(qrt_status status, const qrt_context *context);
/// Reports a failure to the thread.
qrt_status createContext(const Placement &placement,
                         Owned<qrt_context> &context);

} // namespace qrt::deploy

#endif // QRT_DEPLOY_MODEL_H
