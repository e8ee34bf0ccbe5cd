//===- Backend.h - What compiled models need of their runtime ---*- C++ -*-===//
//
// Each runtime's archive defines these, beside its own copy of this folder.
//
//===----------------------------------------------------------------------===//

#ifndef QGRAPH_LIB_RUNTIME_DEPLOY_BACKEND_H
#define QGRAPH_LIB_RUNTIME_DEPLOY_BACKEND_H

#include "Common/Checker.h"
#include "qrt/dltensor.h"

namespace qrt::deploy {

using DlDevice = decltype(qrt_dltensor::device);

/// Each runtime reads the fields that it has a use for.
struct Placement {
  int32_t threads = 0, device = 0;
  void *stream = nullptr;
};

/// After a failure, `context` carries the message unless it is null.
qrt_status openContext(const Placement &placement, qrt_context *&context);
void closeContext(qrt_context *context);
/// Returns run(data), which makes a model's calls.
qrt_status makeCalls(qrt_context &context, qrt_status (*run)(void *),
                     void *data);
/// Waits for the context's work, and reports the faults that it met.
qrt_status finishWork(qrt_context &context);

/// Where the context's results lie.
DlDevice getDevice(const qrt_context &context);
qrt_status checkDevice(const qrt_context &context, const Checker &check,
                       const char *name, DlDevice device);
/// Whether the next run may overwrite `data`.
bool lendsMemory(qrt_context &context, const void *data);

} // namespace qrt::deploy

#endif // QGRAPH_LIB_RUNTIME_DEPLOY_BACKEND_H
