//===- Instance.cpp - Running a compiled model ----------------------------===//

#include "Common/Checker.h"
#include "Common/FailedRun.h"
#include "Common/Sizes.h"
#include "Deploy/DlPack.h"
#include "Deploy/Model.h"

#include <algorithm>
#include <cinttypes>

namespace qrt::deploy {

struct Instance : Allocated {
  qrt_status run(List<qrt_dltensor> inputs, List<qrt_dltensor> outputs);

  qrt_tensor *arguments() const { return tensors.data<qrt_tensor>(); }
  qrt_tensor *results() const { return arguments() + function->inputs.size; }

  Owned<Model> model;
  const Function *function = nullptr;
  const LoadedFunction *loaded = nullptr;
  Owned<qrt_context> context;
  /// The arguments, then the results, whose shapes borrowed results point to.
  Buffer tensors;
  /// Whether the last run succeeded.
  bool hasResults = false;
};

static qrt_status checkArray(const Checker &check, const char *name,
                             List<qrt_dltensor> given, int64_t expected) {
  if (given.size != expected)
    return check.reject("expected %" PRId64 " as the number of %s, but got "
                        "%" PRId64,
                        expected, name, given.size);
  return expected == 0 ? QRT_OK : check.present(name, given.items);
}

static qrt_status bindTensor(const Checker &check, const char *name,
                             const qrt_dltensor &given, const Port &port,
                             qrt_tensor &tensor) {
  QRT_TRY(checkDevice(check.context, check, name, given.device));
  QRT_TRY(fromDlPack(check, name, given, port.type, tensor));
  if (countElements(tensor) != 0 && lendsMemory(check.context, tensor.data))
    return check.reject("%s is a result borrowed from this instance, which the "
                        "run would overwrite; copy it first",
                        name);
  return QRT_OK;
}

static Range getAddresses(const qrt_tensor &tensor) {
  if (!tensor.data)
    return {0, 0};
  auto begin = reinterpret_cast<intptr_t>(tensor.data);
  return {begin, begin + countBytes(tensor)};
}

static bool overlap(const qrt_tensor &first, const qrt_tensor &second) {
  Range a = getAddresses(first), b = getAddresses(second);
  return std::max(a.begin, b.begin) < std::min(a.end, b.end);
}

static qrt_status checkUpdatedInput(const Checker &check,
                                    const Instance &instance, int64_t index) {
  const qrt_tensor *inputs = instance.arguments();
  for (int64_t other = 0; other < instance.function->inputs.size; ++other)
    if (other != index && overlap(inputs[index], inputs[other]))
      return check.reject("input %" PRId64 " is updated in place, so it must "
                          "not overlap input %" PRId64,
                          index, other);
  return QRT_OK;
}

/// Against the inputs and the earlier outputs.
static qrt_status checkSuppliedOutput(const Checker &check,
                                      const Instance &instance, int64_t index) {
  const qrt_tensor &output = instance.results()[index];
  auto reject = [&](const char *role, int64_t other) {
    return check.reject("output %" PRId64 " must not overlap %s %" PRId64,
                        index, role, other);
  };
  for (int64_t other = 0; other < instance.function->inputs.size; ++other) {
    const qrt_tensor &input = instance.arguments()[other];
    bool isInPlace = other == instance.function->outputs.items[index].alias &&
                     output.data == input.data;
    if (!isInPlace && overlap(output, input))
      return reject("input", other);
  }
  for (int64_t other = 0; other < index; ++other)
    if (overlap(output, instance.results()[other]))
      return reject("output", other);
  return QRT_OK;
}

qrt_status Instance::run(List<qrt_dltensor> inputs,
                         List<qrt_dltensor> outputs) {
  hasResults = false;
  Checker check(*context, "run");
  const Function &ports = *function;
  QRT_TRY(checkArray(check, "inputs", inputs, ports.inputs.size));
  if (outputs.items)
    QRT_TRY(checkArray(check, "outputs", outputs, ports.outputs.size));
  for (int64_t i = 0; i < inputs.size; ++i)
    QRT_TRY(bindTensor(check, NumberedName("input", i).text, inputs.items[i],
                       ports.inputs.items[i], arguments()[i]));
  for (int64_t i = 0; i < inputs.size; ++i)
    if (ports.inputs.items[i].alias >= 0)
      QRT_TRY(checkUpdatedInput(check, *this, i));
  for (int64_t i = 0; i < ports.outputs.size; ++i) {
    results()[i].data = nullptr;
    if (!outputs.items || !outputs.items[i].data)
      continue;
    QRT_TRY(bindTensor(check, NumberedName("output", i).text, outputs.items[i],
                       ports.outputs.items[i], results()[i]));
    QRT_TRY(checkSuppliedOutput(check, *this, i));
  }

  auto runCode = [](void *instance) {
    Instance &self = *static_cast<Instance *>(instance);
    return self.loaded->code->run(self.context.get(),
                                  self.loaded->table.data<void *>(),
                                  self.arguments(), self.results());
  };
  qrt_status status = makeCalls(*context, runCode, this);
  if (status == QRT_MODEL_ERROR)
    describeFailedInputs(context->error, sizeof(context->error), arguments(),
                         inputs.size, [&](size_t i) {
                           const Port &port = ports.inputs.items[i];
                           return DeclaredInput{port.name, port.type.shape,
                                                size_t(port.type.ndim)};
                         });
  hasResults = status == QRT_OK;
  return status;
}

static qrt_status createInstance(const Function *function, Model *model,
                                 Placement placement, Instance **result) {
  qrt_context &errors = threadErrors();
  Checker check(errors, "create_instance");
  QRT_TRY(check.present("a place for the instance", result));
  *result = nullptr;
  QRT_TRY(check.present("a model", model));
  List<const Function *> functions = model->description.functions;
  const auto *found = std::find(functions.begin(), functions.end(), function);
  if (found == functions.end())
    return check.reject("the model belongs to another library");
  std::unique_ptr<Instance> instance(new Instance);
  if (!instance)
    return errors.fail(QRT_OUT_OF_MEMORY, "cannot allocate an instance");
  ++model->owners;
  instance->model.reset(model);
  instance->function = function;
  instance->loaded = &model->functions[found - functions.begin()];
  placement.device = model->device;
  QRT_TRY(createContext(placement, instance->context));
  QRT_TRY(instance->tensors.reserve(
      errors,
      (function->inputs.size + function->outputs.size) * sizeof(qrt_tensor)));
  *result = instance.release();
  return QRT_OK;
}

qrt_status qrt_model_create_instance(const Function *function, Model *model,
                                     int32_t threads, Instance **result) {
  return createInstance(function, model, {threads, 0, nullptr}, result);
}

qrt_status qrt_model_create_stream_instance(const Function *function,
                                            Model *model, void *stream,
                                            Instance **result) {
  return createInstance(function, model, {0, 0, stream}, result);
}

void qrt_model_destroy_instance(const Description *, Instance *instance) {
  delete instance;
}

static qrt_status checkInstance(const Checker &check,
                                const Description *description,
                                const Instance *instance) {
  if (!instance)
    return check.present("an instance", instance);
  if (&instance->model->description != description)
    return check.reject("the instance belongs to another library");
  return QRT_OK;
}

qrt_status qrt_model_run(const Description *description, Instance *instance,
                         const qrt_dltensor *inputs, int32_t inputCount,
                         const qrt_dltensor *outputs, int32_t outputCount) {
  QRT_TRY(checkInstance(Checker(threadErrors(), "run"), description, instance));
  return publish(instance->run({inputs, inputCount}, {outputs, outputCount}),
                 instance->context.get());
}

qrt_status qrt_model_synchronize(const Description *description,
                                 Instance *instance) {
  QRT_TRY(checkInstance(Checker(threadErrors(), "synchronize"), description,
                        instance));
  return publish(finishWork(*instance->context), instance->context.get());
}

qrt_status qrt_model_result(const Description *description,
                            const Instance *instance, int32_t index,
                            qrt_dltensor *result) {
  Checker check(threadErrors(), "result");
  QRT_TRY(check.present("a place for the result", result));
  *result = {};
  QRT_TRY(checkInstance(check, description, instance));
  int64_t count = instance->function->outputs.size;
  if (index < 0 || index >= count)
    return check.reject("expected an index in [0, %" PRId64 "), but got %d",
                        count, index);
  if (!instance->hasResults)
    return check.reject("the instance has not run, or its last run failed");
  *result = toDlPack(instance->results()[index]);
  result->device = getDevice(*instance->context);
  return QRT_OK;
}

} // namespace qrt::deploy
