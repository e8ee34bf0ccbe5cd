//===- Context.cpp - The CPU runtime's context ----------------------------===//

#include "CPU/Context.h"
#include "CPU/CpuCount.h"
#include "Common/Checker.h"

using namespace qrt;
using namespace qrt::cpu;

/// OpenMP aborts if it cannot start a thread, so absurd counts stop here.
static constexpr int kMaxThreads = 1024;

int32_t qrt_cpu_abi_version() { return QRT_ABI_VERSION; }

qrt_status qrt_cpu_context_create(const qrt_context_options *options,
                                  qrt_context **result) {
  if (!result)
    return QRT_INVALID_ARGUMENT;
  auto *context = new Context;
  *result = context;
  if (!context)
    return QRT_OUT_OF_MEMORY;

  int threads = 0;
  if (options) {
    Checker check(*context, "context");
    QRT_TRY(check.descriptor(options));
    context->userData = options->user_data;
    threads = options->threads;
    if (threads < 0 || threads > kMaxThreads)
      return check.reject("expected a thread count in [0, %d], but got %d",
                          kMaxThreads, threads);
  }
  context->threads =
      threads ? threads : int(std::min<long>(chooseThreadCount(), kMaxThreads));
  return selectIsa(*context, context->isa);
}

void qrt_cpu_context_destroy(qrt_context *context) {
  delete castHandle<Context>(context);
}

const char *qrt_cpu_context_error(const qrt_context *context) {
  return context ? context->error : "no context: out of memory";
}

const char *qrt_cpu_context_isa(const qrt_context *handle) {
  const auto *context = castHandle<const Context>(handle);
  return context ? context->isa->name : "";
}

int32_t qrt_cpu_context_threads(const qrt_context *handle) {
  const auto *context = castHandle<const Context>(handle);
  return context ? context->threads : 0;
}

void *qrt_cpu_context_user_data(const qrt_context *handle) {
  const auto *context = castHandle<const Context>(handle);
  return context ? context->userData : nullptr;
}

void qrt_cpu_context_set_accelerator(qrt_context *handle,
                                     qrt_context *accelerator) {
  if (auto *context = castHandle<Context>(handle))
    context->accelerator = accelerator;
}

qrt_context *qrt_cpu_context_accelerator(const qrt_context *handle) {
  const auto *context = castHandle<const Context>(handle);
  return context ? context->accelerator : nullptr;
}
