// usage: timed WEIGHTS THREADS INPUTS
//
// Times the model `net` on a file of raw inputs, as an engine of timing.py.

#define _POSIX_C_SOURCE 200809L

#include "common.h"

static qrt_dltensor inputs[NET_NUM_INPUTS];

static void run(void *instance) {
  check(net_run(instance, inputs, NET_NUM_INPUTS, NULL, 0));
}

int main(int argc, char **argv) {
  if (argc != 4)
    return 1;
  int threads = atoi(argv[2]);
  read_inputs(fopen(argv[3], "rb"), inputs);
  net_load_options options = {.size = sizeof(options), .threads = threads};
  net_model *model;
  net_instance *instance;
  check(net_load(argv[1], &options, &model));
  check(net_create_instance(model, threads, &instance));
  serve_blocks(run, instance);
  return 0;
}
