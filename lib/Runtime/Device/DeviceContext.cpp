//===- DeviceContext.cpp - A stream, its scratch and its errors -----------===//

#include "Device/DeviceContext.h"

#include <cinttypes>

using namespace qrt;

static constexpr Faults kNoFault = {};
static constexpr int64_t kLargestStep = 64 << 20;

qrt_status DeviceContext::configure(const qrt_device_options *options) {
  if (!options)
    return QRT_OK;
  Checker checker(*this, call);
  QRT_TRY(checker.descriptor(options));
  userData = options->user_data;
  device = options->device;
  stream = options->stream;
  given = static_cast<char *>(options->workspace);
  givenBytes = options->workspace_bytes;
  onlyMeasures = options->flags & QRT_DEVICE_MEASURE_ONLY;
  if (options->flags & ~uint64_t(QRT_DEVICE_MEASURE_ONLY))
    return checker.reject(
        "expected a set of QRT_DEVICE flags, but got %" PRIu64, options->flags);
  if (givenBytes < 0 || (!given && givenBytes != 0))
    return checker.reject(
        "expected the size of a given workspace, but got %" PRId64, givenBytes);
  if (reinterpret_cast<uintptr_t>(given) % kDeviceAlignment != 0)
    return checker.reject("expected the workspace to be aligned to %" PRId64
                          " bytes",
                          kDeviceAlignment);
  return QRT_OK;
}

qrt_status DeviceContext::checkDeviceNumber(int64_t count) {
  if (device >= 0 && device < count)
    return QRT_OK;
  return refuse(QRT_INVALID_ARGUMENT,
                "expected a device in [0, %" PRId64 "), but got %d", count,
                device);
}

qrt_status DeviceContext::allocateFaults() {
  return faultWord.upload(*this, &kNoFault, sizeof(Faults));
}

qrt_status DeviceContext::check(int code, const char *action) {
  if (code == 0)
    return QRT_OK;
  // The XPU's driver negates its codes.
  int64_t magnitude = std::abs(int64_t(code));
  return refuse(magnitude == api.outOfMemoryCode ? QRT_OUT_OF_MEMORY
                                                 : QRT_DEVICE_ERROR,
                "cannot %s: %s (error %" PRId64 ")", action, api.describe(code),
                magnitude);
}

qrt_status DeviceContext::synchronize() {
  QRT_TRY(checkNotCapturing());
  QRT_TRY(wait());
  if (!faultWord.data())
    return QRT_OK;
  Faults found;
  QRT_TRY(
      check(api.download(&found, fault(), sizeof(Faults), stream), "download"));
  QRT_TRY(wait());
  if (found.kind == Fault::None && !found.message)
    return QRT_OK;
  QRT_TRY(
      check(api.upload(fault(), &kNoFault, sizeof(Faults), stream), "upload"));
  QRT_TRY(wait());
  if (found.message)
    return fail(QRT_MODEL_ERROR, "%s", found.message);
  return fail(QRT_MODEL_ERROR, "%s was out of range",
              found.kind == Fault::RowIndex ? "packed_rows: an index"
                                            : "moe: a choice");
}

qrt_status DeviceContext::transfer(decltype(DeviceApi::upload) copy,
                                   const char *action, void *target,
                                   const void *source, int64_t bytes) {
  if (bytes == 0 || onlyMeasures)
    return QRT_OK;
  QRT_TRY(checkNotCapturing());
  // The copy may ignore the stream.
  QRT_TRY(wait());
  QRT_TRY(check(copy(target, source, bytes, stream), action));
  return wait();
}

qrt_status DeviceContext::queryCapture(bool &isCapturing) {
  if (!api.isCapturing)
    return QRT_OK;
  return check(api.isCapturing(stream, isCapturing), "query the stream");
}

qrt_status DeviceContext::checkNotCapturing() {
  bool isCapturing = false;
  QRT_TRY(queryCapture(isCapturing));
  if (isCapturing)
    return refuse(QRT_UNSUPPORTED, "a graph cannot capture this call");
  return QRT_OK;
}

qrt_status DeviceContext::grow(std::unique_ptr<Workspace> &space,
                               int64_t bytes) {
  if (space && !space->isCaptured) {
    QRT_TRY(wait());
    return space->memory.allocate(*this, bytes);
  }
  std::unique_ptr<Workspace> larger(new Workspace);
  if (!larger)
    return refuse(QRT_OUT_OF_MEMORY, "cannot allocate a workspace");
  QRT_TRY(larger->memory.allocate(*this, bytes));
  larger->outgrown = std::move(space);
  space = std::move(larger);
  return QRT_OK;
}

qrt_status DeviceContext::reserveOwn(std::unique_ptr<Workspace> &space,
                                     int64_t bytes) {
  bool isCapturing = false;
  QRT_TRY(queryCapture(isCapturing));
  if (!space || space->memory.size() < bytes) {
    if (isCapturing)
      return refuse(QRT_UNSUPPORTED,
                    "memory cannot grow during a capture; make the call "
                    "once before it, or supply a workspace");
    QRT_TRY(grow(space, bytes));
  }
  space->isCaptured |= isCapturing;
  return QRT_OK;
}

qrt_status DeviceContext::reserveIn(std::unique_ptr<Workspace> &space,
                                    int64_t offset, int64_t bytes,
                                    char *&base) {
  int64_t end = offset + bytes;
  neededBytes = std::max(neededBytes, end);
  if (onlyMeasures || bytes == 0) {
    base = nullptr;
    return QRT_OK;
  }
  if (given) {
    base = given + offset;
    if (end <= givenBytes)
      return QRT_OK;
    return refuse(QRT_OUT_OF_MEMORY,
                  "expected a workspace of %" PRId64 " bytes, but got %" PRId64,
                  end, givenBytes);
  }

  QRT_TRY(reserveOwn(space, bytes));
  base = space->memory.data();
  return QRT_OK;
}

qrt_status DeviceContext::reserve(const WorkspacePlan &plan, char *&base) {
  return reserveIn(own, 0, plan.bytes(), base);
}

qrt_status DeviceContext::reserveScratch(int64_t reserved, int64_t bytes,
                                         char *&base) {
  return reserveIn(scratch, reserved, bytes, base);
}

qrt_status DeviceContext::reserveArena(int64_t bytes, void *&base) {
  // Shapes that grow by a token at a time then allocate only a few times.
  int64_t size = arena ? arena->memory.size() : 0;
  if (bytes > size)
    bytes = std::max(bytes, size + std::min(size, kLargestStep));
  QRT_TRY(reserveOwn(arena, std::max<int64_t>(bytes, 1)));
  base = arena->memory.data();
  return QRT_OK;
}

bool DeviceContext::isInArena(const void *data) const {
  return arena && reinterpret_cast<uintptr_t>(data) -
                          reinterpret_cast<uintptr_t>(arena->memory.data()) <
                      uintptr_t(arena->memory.size());
}
