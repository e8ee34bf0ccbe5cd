// Classifies raw float images from stdin. See docs/guide/deploying.md.
#include "net.h"
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
int main(int argc, char **argv) {
  qrt_dltensor x = *net_input_type(0), y;
  int64_t shape[8] = {0}, size = sizeof(float), got;
  for (int i = 0; i < x.ndim; ++i) // A dynamic batch holds one image.
    size *= shape[i] = x.shape[i] < 0 ? i == 0 : x.shape[i];
  if (size == 0 || shape[0] != 1 || x.dtype.bits != 32)
    errx(1, "the model must take one f32 image of a fixed size");
  x.shape = shape, x.data = malloc(size);
  net_model *model;
  net_instance *instance;
  if (net_load(argc > 1 ? argv[1] : "net.weights", NULL, &model) ||
      net_create_instance(model, 0, &instance))
    errx(1, "%s", net_last_error());
  while ((got = fread(x.data, 1, size, stdin)) > 0) {
    if (got < size)
      errx(1, "the last image is incomplete");
    if (net_run(instance, &x, 1, NULL, 0) || net_result(instance, 0, &y))
      errx(1, "%s", net_last_error());
    const float *scores = y.data, *best = scores;
    for (int64_t i = 1; i < y.shape[1]; ++i)
      best = scores[i] > *best ? scores + i : best;
    printf("class %td\n", best - scores);
  }
  net_destroy_instance(instance), net_unload(model), free(x.data);
}
