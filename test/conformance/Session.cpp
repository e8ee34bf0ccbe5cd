//===- Session.cpp - One case of the conformance suite --------------------===//

#include "Session.h"

#include <cstdio>
#include <cstring>

namespace qrt::test {

static constexpr int64_t kArenaBytes = 1 << 20, kAlignment = 64;

Session::Session() : Caller(describeTarget().calls) {
  own(target.create(nullptr, &context));
  void *memory = nullptr;
  ok(arena(context, kArenaBytes, &memory));
  base = static_cast<char *>(memory);
}

// A case that failed may have left work in the stream.
Session::~Session() { finishWork(); }

static int64_t countBytes(const qrt_tensor &tensor) {
  int64_t bytes = bytesOf(tensor.dtype);
  for (int axis = 0; axis < tensor.rank; ++axis)
    bytes *= tensor.shape[axis];
  return bytes;
}

void Session::copy(Target::Copy call, const qrt_tensor &source,
                   const qrt_tensor &destination) const {
  if (call)
    ok(call(context, &source, &destination));
  else if (source.data)
    std::memcpy(destination.data, source.data, countBytes(source));
}

const qrt_tensor *Session::put(Typed tensor) {
  if (tensor.dtype == QRT_NONE)
    return nullptr;
  qrt_tensor host = *tensor.bits.abi();
  host.dtype = tensor.dtype;
  qrt_tensor &view = views.emplace_back(host);
  if (int64_t bytes = countBytes(host)) {
    view.data = base + used;
    used += bytes + (-bytes & (kAlignment - 1));
    require(used <= kArenaBytes, "the case is too large for the arena");
  }
  copy(target.upload, host, view);
  return &view;
}

const qrt_tensor *Session::expect(const Bounds &bounds) {
  const qrt_tensor *tensor = put(Tensor(bounds.low.dtype, bounds.low.shape));
  results.push_back({bounds, tensor, put(Tensor(QRT_U8, {kAlignment}))});
  return tensor;
}

Tensor Session::get(const qrt_tensor &tensor) const {
  Tensor host(tensor.dtype, Shape(tensor.shape, tensor.shape + tensor.rank), 0);
  copy(target.download, tensor, *host.abi());
  return host;
}

static void requireWithin(const Tensor &actual, const Bounds &bounds) {
  for (int64_t index = 0, size = actual.size(); index < size; ++index) {
    double value = actual[index], low = bounds.low[index],
           high = bounds.high[index];
    if (std::isnan(low) ? std::isnan(value) : low <= value && value <= high)
      continue;
    char text[128];
    std::snprintf(text, sizeof(text),
                  "element %ld of %ld is %.9g, not in [%.9g, %.9g]",
                  long(index), long(size), value, low, high);
    require(false, text);
  }
}

void Session::verify() {
  // The last result is the one most likely to be still in the stream.
  for (; !results.empty(); results.pop_back()) {
    const Result &result = results.back();
    requireWithin(get(*result.tensor), result.bounds);
    Tensor guard = get(*result.guard);
    requireClose(guard, Tensor(QRT_U8, guard.shape));
  }
  ok(finishWork());
}

} // namespace qrt::test
