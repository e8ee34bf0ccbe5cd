//===- Description.h - What a compiled model says about itself --*- C++ -*-===//
//
// quant-compile emits one Description into each library, beside its own copy of
// the runtime, so this layout is free to change. Function `x` of the model's
// header forwards to qrt_model_x, with the description of the library, or of
// one of its functions, as the first argument.
//
//===----------------------------------------------------------------------===//

#ifndef QRT_DEPLOY_DESCRIPTION_H
#define QRT_DEPLOY_DESCRIPTION_H

#include "qrt/dltensor.h"
#include "qrt/qrt.h"

namespace qrt::deploy {

/// NAME_quantization of the model's header.
struct Quantization {
  float scale;
  int32_t zeroPoint;
};

/// An input or an output.
struct Port {
  /// No data, and -1 for a dynamic extent.
  qrt_dltensor type;
  const char *name;
  /// The output that overwrites this input, the input that this output
  /// overwrites, or -1.
  int64_t alias;
  /// Null unless the tensor is quantized.
  const Quantization *quantization;
};

/// The model's code for one CPU.
struct Variant {
  const char *cpu;
  /// Bit i asks for kCpuFeatures[i].
  uint64_t features;
  qrt_prepare_fn prepare;
  qrt_run_fn run;
  qrt_destroy_fn destroy;
};

template <typename T>
struct List {
  const T *begin() const { return items; }
  const T *end() const { return items + size; }

  const T *items;
  int64_t size;
};

/// A step of loading, which is due once so many layers are prepared.
struct LoadStep {
  int64_t preparedLayers;
  int64_t constant;
  /// 1 to read the constant, 0 to free it.
  int64_t reads;
};

struct Function {
  List<Port> inputs, outputs;
  /// The first that the CPU supports is used.
  List<Variant> variants;
  /// Where its constants start in the weights file.
  int64_t firstConstant;
  int64_t constantCount;
  int64_t layerCount;
  /// In order.
  List<LoadStep> loadSteps;
};

struct Description {
  List<const Function *> functions;
  /// Those of the weights file which belongs to this code.
  uint64_t checksum;
  int64_t constantCount;
};

/// The status for a weights file that cannot be used. It leaves room for more
/// statuses in qrt.h.
constexpr qrt_status kBadWeights = 16;

/// NAME_load_options of the model's header. New fields go at the end.
struct LoadOptions {
  uint32_t size;
  int32_t threads;
  int32_t device;
};

/// An archive with this folder defines the symbol for its QRT_ABI_VERSION, by
/// which quant-compile knows that it fits.
#define QRT_JOIN(first, second) first##second
#define QRT_MODEL_ABI_SYMBOL(version) QRT_JOIN(qrt_model_abi_, version)

struct Model;
struct Instance;

extern "C" {
qrt_status qrt_model_load(const Description *description, const char *path,
                          const LoadOptions *options, Model **model);
void qrt_model_unload(const Description *description, Model *model);
qrt_status qrt_model_create_instance(const Function *function, Model *model,
                                     int32_t threads, Instance **instance);
qrt_status qrt_model_create_stream_instance(const Function *function,
                                            Model *model, void *stream,
                                            Instance **instance);
qrt_status qrt_model_synchronize(const Description *description,
                                 Instance *instance);
void qrt_model_destroy_instance(const Description *description,
                                Instance *instance);
qrt_status qrt_model_run(const Description *description, Instance *instance,
                         const qrt_dltensor *inputs, int32_t inputCount,
                         const qrt_dltensor *outputs, int32_t outputCount);
qrt_status qrt_model_result(const Description *description,
                            const Instance *instance, int32_t index,
                            qrt_dltensor *result);
const char *qrt_model_last_error(const Description *description);
const char *qrt_model_input_name(const Function *function, int32_t index);
const char *qrt_model_output_name(const Function *function, int32_t index);
const qrt_dltensor *qrt_model_input_type(const Function *function,
                                         int32_t index);
const qrt_dltensor *qrt_model_output_type(const Function *function,
                                          int32_t index);
const Quantization *qrt_model_input_quantization(const Function *function,
                                                 int32_t index);
const Quantization *qrt_model_output_quantization(const Function *function,
                                                  int32_t index);
}

} // namespace qrt::deploy

#endif // QRT_DEPLOY_DESCRIPTION_H
