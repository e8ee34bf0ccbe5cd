//===- EntryPoints.inc - The calls of every accelerator ---------*- C++ -*-===//
//
// Common/EntryPoints.inc, which says what must be declared first, and the calls
// that only need a DeviceContext.
//
//===----------------------------------------------------------------------===//

#include "Common/CallChecks.h"
#include "Common/EntryPoints.inc"

int64_t QRT_CALL(context_workspace_bytes)(const qrt_context *handle) {
  const auto *context = castHandle<const Context>(handle);
  return context ? context->neededWorkspace() : 0;
}

qrt_status QRT_CALL(synchronize)(qrt_context *handle) {
  auto body = [](Context &context, const Checker &) {
    return context.synchronize();
  };
  return runCall<Context>(handle, "synchronize", body);
}

qrt_status QRT_CALL(arena)(qrt_context *handle, int64_t bytes, void **base) {
  auto body = [&](Context &context, const Checker &check) {
    QRT_TRY(check.present("a place for the address", base));
    QRT_TRY(checkNotNegative(check, "size", bytes));
    return context.reserveArena(bytes, *base);
  };
  return runCall<Context>(handle, "arena", body);
}
