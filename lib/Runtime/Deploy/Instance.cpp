//===- Instance.cpp - Running a compiled model ----------------------------===//

#include "CPU/Context.h"
#include "Common/Checker.h"
#include "Deploy/DlPack.h"
#include "Deploy/Model.h"

#include <cinttypes>

namespace qrt::deploy {

struct Instance : Allocated {
  qrt_status run(List<qrt_dltensor> inputs, qrt_dltensor *outputs,
                 int32_t outputCount);

  const Description &description() const { return model->description; }
  qrt_tensor *arguments() const { return tensors.data<qrt_tensor>(); }
  qrt_tensor *results() const {
    return arguments() + description().inputs.size;
  }
  /// An output that the last run filled in asks to be filled in again.
  bool borrows(const qrt_dltensor &output, int64_t index) const {
    return !output.data || output.shape == results()[index].shape;
  }

  Owned<Model> model;
  Owned<qrt_context> context;
  /// The arguments, then the results, whose shapes borrowed outputs point to.
  Buffer tensors;

private:
  qrt_status bind(const Checker &check, const char *name,
                  const qrt_dltensor &given, const Port &port,
                  qrt_tensor &tensor) const;
  qrt_status checkOverlap(const Checker &check, int64_t written) const;
};

static qrt_status checkArray(const Checker &check, const char *name,
                             List<qrt_dltensor> given, int64_t expected) {
  if (given.size != expected)
    return check.reject("expected %" PRId64 " as the number of %s, but got "
                        "%" PRId64,
                        expected, name, given.size);
  return expected == 0 ? QRT_OK : check.present(name, given.items);
}

qrt_status Instance::bind(const Checker &check, const char *name,
                          const qrt_dltensor &given, const Port &port,
                          qrt_tensor &tensor) const {
  QRT_TRY(fromDlPack(check, name, given, port.type, tensor));
  const cpu::Context &own = cpu::unwrap(context.get());
  if (countElements(tensor) != 0 && (own.arena.contains(tensor.data) ||
                                     own.outputCopies.contains(tensor.data)))
    return check.reject("%s is a result borrowed from this instance, which the "
                        "run would overwrite; copy it first",
                        name);
  return QRT_OK;
}

qrt_status Instance::checkOverlap(const Checker &check, int64_t written) const {
  auto addresses = [&](int64_t index) -> Range {
    const qrt_tensor &tensor = arguments()[index];
    auto begin = reinterpret_cast<intptr_t>(tensor.data);
    return {begin, begin + countElements(tensor) * elementBytes(tensor.dtype)};
  };
  Range a = addresses(written);
  for (int64_t other = 0; other < description().inputs.size; ++other)
    if (Range b = addresses(other);
        other != written && std::max(a.begin, b.begin) < std::min(a.end, b.end))
      return check.reject("input %" PRId64 " is updated in place, so it must "
                          "not overlap input %" PRId64,
                          written, other);
  return QRT_OK;
}

qrt_status Instance::run(List<qrt_dltensor> inputs, qrt_dltensor *outputs,
                         int32_t outputCount) {
  Checker check(*context, "run");
  const Description &ports = description();
  QRT_TRY(checkArray(check, "inputs", inputs, ports.inputs.size));
  QRT_TRY(
      checkArray(check, "outputs", {outputs, outputCount}, ports.outputs.size));
  for (int64_t i = 0; i < inputs.size; ++i)
    QRT_TRY(bind(check, NumberedName("input", i).text, inputs.items[i],
                 ports.inputs.items[i], arguments()[i]));
  for (int64_t i = 0; i < inputs.size; ++i)
    if (ports.inputs.items[i].isMutable)
      QRT_TRY(checkOverlap(check, i));
  for (int64_t i = 0; i < outputCount; ++i) {
    results()[i].data = nullptr;
    if (!borrows(outputs[i], i))
      QRT_TRY(bind(check, NumberedName("output", i).text, outputs[i],
                   ports.outputs.items[i], results()[i]));
  }

  QRT_TRY(model->code->run(context.get(), model->table.data<void *>(),
                           arguments(), results()));
  for (int64_t i = 0; i < outputCount; ++i)
    if (borrows(outputs[i], i))
      outputs[i] = toDlPack(results()[i]);
  return QRT_OK;
}

qrt_status qrt_model_create_instance(const Description *description,
                                     Model *model, int32_t threads,
                                     Instance **result) {
  qrt_context &errors = threadErrors();
  Checker check(errors, "create_instance");
  QRT_TRY(check.present("a place for the instance", result));
  *result = nullptr;
  QRT_TRY(check.present("a model", model));
  if (&model->description != description)
    return check.reject("the model belongs to another library");
  std::unique_ptr<Instance> instance(new Instance);
  if (!instance)
    return errors.fail(QRT_OUT_OF_MEMORY, "cannot allocate an instance");
  ++model->owners;
  instance->model.reset(model);
  QRT_TRY(createContext(threads, instance->context));
  QRT_TRY(instance->tensors.reserve(
      errors, (description->inputs.size + description->outputs.size) *
                  sizeof(qrt_tensor)));
  *result = instance.release();
  return QRT_OK;
}

void qrt_model_destroy_instance(const Description *, Instance *instance) {
  delete instance;
}

qrt_status qrt_model_run(const Description *description, Instance *instance,
                         const qrt_dltensor *inputs, int32_t inputCount,
                         qrt_dltensor *outputs, int32_t outputCount) {
  if (!instance)
    return Checker(threadErrors(), "run").present("an instance", instance);
  if (&instance->description() != description)
    return Checker(threadErrors(), "run")
        .reject("the instance belongs to another library");
  return publish(instance->run({inputs, inputCount}, outputs, outputCount),
                 instance->context.get());
}

} // namespace qrt::deploy
