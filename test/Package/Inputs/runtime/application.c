// Quantizes three numbers with the runtime alone.

#include "qrt/cpu.h"

#include <stdio.h>

int main(void) {
  qrt_context_options options = {.size = sizeof options, .threads = 2};
  qrt_context *context = NULL;
  if (qrt_cpu_context_create(&options, &context) != QRT_OK)
    return 1;
  float values[] = {-1, 0.75F, 1000};
  int8_t codes[3] = {0};
  qrt_tensor input = {values, QRT_F32, 1, {3}};
  qrt_tensor output = {codes, QRT_I8, 1, {3}};
  qrt_convert_desc desc = {sizeof desc, {QRT_I8, 0.5F, 0, -128, 127}, 0};
  qrt_status status = qrt_cpu_quantize(context, &desc, &input, &output);
  printf("codes %d %d %d\n", codes[0], codes[1], codes[2]);
  qrt_cpu_context_destroy(context);
  return status;
}
