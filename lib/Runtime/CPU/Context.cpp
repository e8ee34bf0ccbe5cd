//===- Context.cpp - The CPU runtime's context ----------------------------===//

#include "CPU/Context.h"

using namespace qrt;
using namespace qrt::cpu;

/// OpenMP aborts if it cannot start a thread, so absurd counts stop here.
static constexpr int kMaxThreads = 1024;

qrt_status Context::create(const Options *options) {
  int wanted = 0;
  if (options) {
    Checker check(*this, "context");
    QRT_TRY(check.descriptor(options));
    userData = options->user_data;
    wanted = options->threads;
    if (wanted < 0 || wanted > kMaxThreads)
      return check.reject("expected a thread count in [0, %d], but got %d",
                          kMaxThreads, wanted);
  }
  threads =
      wanted ? wanted : int(std::min<long>(chooseThreadCount(), kMaxThreads));
  return selectIsa();
}

const char *qrt_cpu_context_isa(const qrt_context *handle) {
  const auto *context = castHandle<const Context>(handle);
  return context ? context->isaName : "";
}

int32_t qrt_cpu_context_threads(const qrt_context *handle) {
  const auto *context = castHandle<const Context>(handle);
  return context ? context->threads : 0;
}

void qrt_cpu_context_allow_float_winograd(qrt_context *handle, int32_t allows) {
  if (auto *context = castHandle<Context>(handle))
    context->allowsFloatWinograd = allows != 0;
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
