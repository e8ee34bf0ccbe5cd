//===- Model.cpp - Loading a compiled model -------------------------------===//

#include "Deploy/Model.h"
#include "Common/Checker.h"
#include "Common/CpuFeatures.h"

namespace qrt::deploy {

extern "C" const char QRT_MODEL_ABI_SYMBOL(QRT_ABI_VERSION) = 0;

qrt_context &threadErrors() {
  static thread_local qrt_context errors;
  return errors;
}

qrt_status publish(qrt_status status, const qrt_context *context) {
  if (status == QRT_OK)
    return QRT_OK;
  return threadErrors().fail(status, "%s",
                             context ? context->error : "out of memory");
}

const char *qrt_model_last_error(const Description *) {
  return threadErrors().error;
}

qrt_status createContext(const Placement &placement,
                         Owned<qrt_context> &context) {
  qrt_context *created = nullptr;
  qrt_status status = openContext(placement, created);

  context.reset(created);
  return publish(status, created);
}

LoadedFunction::~LoadedFunction() {
  if (table.data())
    code->destroy(table.data<void *>());
}

void Releaser::operator()(Model *model) const {
  if (model && --model->owners == 0)
    delete model;
}

static qrt_status chooseCode(const Function &function, LoadedFunction &loaded) {
  const char *missing = nullptr;
  for (const Variant &variant : function.variants) {
    loaded.code = &variant;
    missing = findMissingFeature(variant.features);
    if (!missing)
      return QRT_OK;
  }
  return threadErrors().fail(
      QRT_UNSUPPORTED,
      "the model was compiled for the CPU '%s', but this one lacks %s",
      loaded.code->cpu, missing);
}

namespace {
/// Holds a layer's constants only while it is prepared, so that at most one
/// layer is in memory twice.
struct Loader {
  qrt_status takeSteps(int64_t preparedLayers) {
    for (; next != function.loadSteps.end() &&
           next->preparedLayers <= preparedLayers;
         ++next) {
      int64_t stored = function.firstConstant + next->constant;
      if (next->reads)
        QRT_TRY(file.hold(context, stored, table[next->constant]));
      else
        file.release(stored);
    }
    return QRT_OK;
  }

  const Function &function;
  WeightsFile &file;
  const void **table;
  qrt_context &context;
  const LoadStep *next = function.loadSteps.begin();
  int64_t layers = 0;
};
} // namespace

static qrt_status prepare(const Function &function, LoadedFunction &loaded,
                          WeightsFile &file, qrt_context &context) {
  int64_t slots = function.constantCount + function.layerCount;
  QRT_TRY(loaded.table.reserveZeros(context, slots * sizeof(void *)));

  Loader loader = {function, file, loaded.table.data<const void *>(), context};
  context.hookData = &loader;
  context.onLayerPrepared = [](void *self) {
    Loader &loader = *static_cast<Loader *>(self);
    return loader.takeSteps(++loader.layers);
  };
  QRT_TRY(loader.takeSteps(0));
  QRT_TRY(loaded.code->prepare(&context, loaded.table.data<void *>()));
  return loader.takeSteps(INT64_MAX);
}

qrt_status qrt_model_load(const Description *description, const char *path,
                          const LoadOptions *options, Model **result) {
  qrt_context &errors = threadErrors();
  Checker check(errors, "load");
  QRT_TRY(check.present("a place for the model", result));
  *result = nullptr;
  QRT_TRY(check.present("the path of the weights", path));
  if (options)
    QRT_TRY(check.descriptor(options));
  LoadOptions chosen = options ? *options : LoadOptions();
  Owned<qrt_context> context;
  QRT_TRY(createContext({chosen.threads, chosen.device, nullptr}, context));
  Owned<Model> model(new Model(*description));
  if (model)
    model->functions.reset(new LoadedFunction[description->functions.size]);
  if (!model || !model->functions)
    return errors.fail(QRT_OUT_OF_MEMORY, "cannot allocate a model");

  model->device = chosen.device;
  QRT_TRY(model->file.open(errors, path));
  if (model->file.checksum() != description->checksum ||
      model->file.count() != description->constantCount)
    return errors.fail(
        kBadWeights, "cannot load '%.700s': it belongs to another model", path);
  LoadedFunction *loaded = model->functions.get();
  for (const Function *function : description->functions) {
    QRT_TRY(chooseCode(*function, *loaded));
    QRT_TRY(publish(prepare(*function, *loaded++, model->file, *context),
                    context.get()));
  }
  model->file.close();
  *result = model.release();
  return QRT_OK;
}

void qrt_model_unload(const Description *, Model *model) { Releaser()(model); }

} // namespace qrt::deploy
