//===- Description.cpp - Names and types of a compiled model --------------===//

#include "Deploy/Description.h"

namespace qrt::deploy {

static const char *nameOf(const List<Port> &ports, int32_t index) {
  return index >= 0 && index < ports.size ? ports.items[index].name : nullptr;
}

static const qrt_dltensor *typeOf(const List<Port> &ports, int32_t index) {
  return nameOf(ports, index) ? &ports.items[index].type : nullptr;
}

static const Quantization *quantizationOf(const List<Port> &ports,
                                          int32_t index) {
  return nameOf(ports, index) ? ports.items[index].quantization : nullptr;
}

const char *qrt_model_input_name(const Function *function, int32_t index) {
  return nameOf(function->inputs, index);
}

const char *qrt_model_output_name(const Function *function, int32_t index) {
  return nameOf(function->outputs, index);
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
  return quantizationOf(function->inputs, index);
}

const Quantization *qrt_model_output_quantization(const Function *function,
                                                  int32_t index) {
  return quantizationOf(function->outputs, index);
}

} // namespace qrt::deploy
