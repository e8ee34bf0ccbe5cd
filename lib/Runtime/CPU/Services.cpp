//===- Services.cpp - Services for lowered models -------------------------===//

#include "CPU/Context.h"
#include "Common/CallChecks.h"
#include "Common/FailedRun.h"

#include <atomic>
#include <cstring>

using namespace qrt;
using namespace qrt::cpu;

/// Generated loops are vectorized.
static constexpr double kScalarOpsPerCycle = 8;

qrt_status qrt_cpu_parallel_for(qrt_context *context, qrt_task task,
                                void *arguments, int64_t count,
                                int64_t itemCost) {
  QRT_TRY(checkContext(context, kCpuRuntime));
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

qrt_status qrt_cpu_keep_threads(qrt_context *handle,
                                qrt_status (*calls)(void *data), void *data) {
  QRT_TRY(checkContext(handle, kCpuRuntime));
  if (!calls)
    return Checker(*handle, "keep_threads")
        .reject("expected a function, but got null");
  qrt_status status = QRT_OK;
  auto body = [&] { status = calls(data); };
  Context &context = unwrap(handle);
  context.team.keepTogether(
      context.threads,
      [](void *own) { (*static_cast<decltype(body) *>(own))(); }, &body);
  return status;
}

qrt_status Context::reserveArena(int64_t bytes, void *&base) {
  QRT_TRY(arena.reserve(*this, bytes));
  base = arena.data();
  return QRT_OK;
}

qrt_status qrt_cpu_set_output(qrt_context *context, qrt_tensor *outputs,
                              int64_t index, const qrt_tensor *result) {
  QRT_TRY(checkContext(context, kCpuRuntime));
  QRT_TRY(bindOutput(Checker(*context, "run"), outputs, index, result));
  qrt_tensor &output = outputs[index];
  int64_t bytes = countBytes(*result);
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
  int64_t bytes = countBytes(*result);
  Buffer *copy = unwrap(context).outputCopies.find(index);
  if (!copy)
    return context->fail(QRT_OUT_OF_MEMORY, "run: out of memory");
  QRT_TRY(copy->reserve(*context, bytes));
  if (bytes != 0)
    std::memcpy(copy->data(), result->data, bytes);
  outputs[index].data = copy->data();
  return QRT_OK;
}

void qrt_cpu_describe_inputs(char *message, int64_t capacity,
                             const qrt_tensor *inputs,
                             const qrt_tensor *declared,
                             const char *const *names, int64_t count) {
  describeFailedInputs(message, capacity, inputs, count, [&](size_t index) {
    return DeclaredInput{names[index], declared[index].shape,
                         size_t(declared[index].rank)};
  });
}
