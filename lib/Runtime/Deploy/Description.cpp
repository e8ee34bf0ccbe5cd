//===- Description.cpp - Names and types of a compiled model --------------===//

#include "Deploy/Description.h"

namespace qrt::deploy {

/// A port without a name stands for an index that is out of range.
static Port portAt(const List<Port> &ports, int32_t index) {
  return index >= 0 && index < ports.size ? ports.items[index] : Port{};
}

static const qrt_dltensor *typeOf(const List<Port> &ports, int32_t index) {
  return portAt(ports, index).name ? &ports.items[index].type : nullptr;
}

const char *qrt_model_input_name(const Function *function, int32_t index) {
  return portAt(function->inputs, index).name;
}

const char *qrt_model_output_name(const Function *function, int32_t index) {
  return portAt(function->outputs, index).name;
}

const qrt_dltensor *qrt_model_input_type(const Function *function,
                                         int32_t index) {
  return typeOf(function->inputs, index);
}

const qrt_dltensor *qrt_model_output_type(const Function *function,
                                          int32_t index) {
  return typeOf(function->outputs, index);
}

const Quantization *qrt_model_input_quantization(const Function *function,
                                                 int32_t index) {
  return portAt(function->inputs, index).quantization;
}

const Quantization *qrt_model_output_quantization(const Function *function,
                                                  int32_t index) {
  return portAt(function->outputs, index).quantization;
}

} // namespace qrt::deploy
