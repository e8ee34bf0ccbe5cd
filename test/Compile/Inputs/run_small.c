// Runs small.mlir with each weights file that is named.

#include "small.h"

#include <stdio.h>

int main(int argc, char **argv) {
  for (int i = 1; i < argc; ++i) {
    float x[] = {1, 40};
    int64_t shape[] = {1, 2};
    qrt_dltensor input = *small_input_type(0), output;
    input.data = x;
    input.shape = shape;
    small_model *model;
    small_instance *instance = NULL;
    int32_t status;
    if ((status = small_load(argv[i], NULL, &model)) ||
        (status = small_create_instance(model, 1, &instance)) ||
        (status = small_run(instance, &input, 1, NULL, 0)) ||
        (status = small_result(instance, 0, &output))) {
      printf("status %d: %s\n", status, small_last_error());
    } else {
      const float *y = output.data;
      printf("y = %g %g %g\n", y[0], y[1], y[2]);
    }
    small_destroy_instance(instance);
    small_unload(model);
  }
  return 0;
}
