//===- Services.cpp - Services for lowered models -------------------------===//

#include "CPU/Context.h"
#include "Common/CallChecks.h"

#include <atomic>
#include <cstring>

using namespace qrt;
using namespace qrt::cpu;

/// Generated loops are vectorized.
static constexpr double kScalarOpsPerCycle = 8;

qrt_status qrt_cpu_parallel_for(qrt_context *context, qrt_task task,
                                void *arguments, int64_t count,
                                int64_t itemCost) {
  QRT_TRY(checkContext(context, kCpuMaker));
  Checker check(*context, "parallel_for");
  if (!task)
    return check.reject("expected a task, but got null");
  QRT_TRY(checkNotNegative(check, "count", count));

  std::atomic<const char *> failure{nullptr};
  unwrap(context).runRanges(
      count, itemCost / kScalarOpsPerCycle, [&](Range items) {
        if (const char *message = task(arguments, items.begin, items.end))
          failure = message;
      });
  return failure ? qrt_cpu_fail(context, failure) : QRT_OK;
}

qrt_status qrt_cpu_arena(qrt_context *context, int64_t bytes, void **base) {
  QRT_TRY(checkContext(context, kCpuMaker));
  Checker check(*context, "arena");
  QRT_TRY(check.present("a place for the address", base));
  QRT_TRY(checkNotNegative(check, "size", bytes));
  Buffer &arena = unwrap(context).arena;
  QRT_TRY(arena.reserve(*context, bytes));
  *base = arena.data();
  return QRT_OK;
}

qrt_status qrt_cpu_check_input(qrt_context *context, const qrt_tensor *inputs,
                               int64_t index, const qrt_tensor *expected) {
  QRT_TRY(checkContext(context, kCpuMaker));
  return checkInput(Checker(*context, "run"), inputs, index, expected);
}

qrt_status qrt_cpu_set_output(qrt_context *context, qrt_tensor *outputs,
                              int64_t index, const qrt_tensor *result) {
  QRT_TRY(checkContext(context, kCpuMaker));
  QRT_TRY(bindOutput(Checker(*context, "run"), outputs, index, result));
  qrt_tensor &output = outputs[index];
  int64_t bytes = countElements(*result) * elementBytes(result->dtype);
  if (bytes != 0 && output.data != result->data)
    std::memmove(output.data, result->data, bytes);
  return QRT_OK;
}

qrt_status qrt_cpu_copy_output(qrt_context *context, qrt_tensor *outputs,
                               int64_t index, const qrt_tensor *result) {
  bool borrows = outputs && index >= 0 && !outputs[index].data;
  QRT_TRY(qrt_cpu_set_output(context, outputs, index, result));
  if (!borrows)
    return QRT_OK;
  outputs[index].data = nullptr;
  int64_t bytes = countElements(*result) * elementBytes(result->dtype);
  Buffer *copy = unwrap(context).outputCopies.find(index);
  if (!copy)
    return context->fail(QRT_OUT_OF_MEMORY, "run: out of memory");
  QRT_TRY(copy->reserve(*context, bytes));
  if (bytes != 0)
    std::memcpy(copy->data(), result->data, bytes);
  outputs[index].data = copy->data();
  return QRT_OK;
}

qrt_status qrt_cpu_fail(qrt_context *context, const char *message) {
  QRT_TRY(checkContext(context, kCpuMaker));
  return context->fail(QRT_MODEL_ERROR, "%s",
                       message ? message : "the model failed");
}
