//===- EntryPoints.inc - The calls of every accelerator ---------*- C++ -*-===//
//
// Common/EntryPoints.inc, and the calls that only need a DeviceContext. One
// class, `Layer`, has the methods of all three layers that that file asks for.
//
//===----------------------------------------------------------------------===//

using LinearLayer = Layer;
using ConvLayer = Layer;
using PackedLayer = Layer;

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
