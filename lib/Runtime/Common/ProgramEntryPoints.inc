//===- ProgramEntryPoints.inc - Calls for whole models ----------*- C++ -*-===//
//
// More calls like those of EntryPoints.inc, for a runtime in whose context a
// lowered model runs.
//
//===----------------------------------------------------------------------===//

#include "Common/CallChecks.h"

void *QRT_CALL(context_user_data)(const qrt_context *handle) {
  const auto *context = castHandle<const Context>(handle);
  return context ? context->userData : nullptr;
}

void QRT_CALL(context_set_prepare_hook)(qrt_context *handle,
                                        qrt_status (*hook)(void *),
                                        void *data) {
  if (auto *context = castHandle<Context>(handle)) {
    context->onLayerPrepared = hook;
    context->hookData = data;
  }
}

qrt_status QRT_CALL(check_input)(qrt_context *handle, const qrt_tensor *inputs,
                                 int64_t index, const qrt_tensor *expected) {
  auto body = [&](Context &, const Checker &check) {
    QRT_TRY(check.present("inputs", inputs));
    QRT_TRY(checkNotNegative(check, "index", index));
    if (!expected || expected->rank < 0 || expected->rank > QRT_MAX_RANK)
      return check.reject("expected a tensor type to compare the input with");
    return check.tensor(NumberedName("input", index).text, inputs + index,
                        *expected);
  };
  return runCall<Context>(handle, "run", body);
}

qrt_status QRT_CALL(fail)(qrt_context *context, const char *message) {
  QRT_TRY(checkContext(context, Context::kRuntime));
  return context->fail(QRT_MODEL_ERROR, "%s",
                       message ? message : "the model failed");
}
