// Classifies each image on stdin, given as raw floats. See docs/deploying.md.
#include "net.h"
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
  qrt_dltensor image = *net_input_type(0), logits;
  size_t count = 1;
  for (int axis = 0; axis < image.ndim; ++axis)
    count *= image.shape[axis];
  image.data = malloc(count * sizeof(float));
  net_model *model;
  net_instance *instance = NULL;
  int failed = net_load(argc > 1 ? argv[1] : "net.weights", NULL, &model) ||
               net_create_instance(model, 0, &instance);
  while (!failed && fread(image.data, sizeof(float), count, stdin) == count &&
         !(failed = net_run(instance, &image, 1, NULL, 0) ||
                    net_result(instance, 0, &logits))) {
    const float *scores = logits.data, *best = scores;
    for (int64_t i = 1; i < logits.shape[1]; ++i)
      best = scores[i] > *best ? scores + i : best;
    printf("class %td\n", best - scores);
  }
  if (failed)
    fprintf(stderr, "%s\n", net_last_error());
  net_destroy_instance(instance);
  net_unload(model);
  free(image.data);
  return failed;
}
