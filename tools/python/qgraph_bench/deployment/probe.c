// usage: probe WEIGHTS THREADS RUNS < INPUTS
//
// Loads the model `net` and runs it on raw inputs. Prints the milliseconds to
// load, the process's peak of resident KiB, and the allocations after the first
// run.

#define _POSIX_C_SOURCE 200809L

#include "common.h"

/// getrusage would include the parent's memory from before exec.
static long peak_kib(void) {
  long peak = -1;
  FILE *status = fopen("/proc/self/status", "r");
  for (char line[256]; status && fgets(line, sizeof(line), status);)
    sscanf(line, "VmHWM: %ld", &peak);
  return peak;
}

int main(int argc, char **argv) {
  if (argc != 4)
    return 1;
  int threads = atoi(argv[2]), runs = atoi(argv[3]);
  qrt_dltensor inputs[NET_NUM_INPUTS];
  read_inputs(stdin, inputs);

  net_load_options options = {.size = sizeof(options), .threads = threads};
  net_model *model;
  net_instance *instance;
  double start = milliseconds();
  check(net_load(argv[1], &options, &model));
  check(net_create_instance(model, threads, &instance));
  double load = milliseconds() - start;

  long first = 0;
  for (int run = 0; run < runs; ++run) {
    check(net_run(instance, inputs, NET_NUM_INPUTS, NULL, 0));
    if (run == 0)
      first = count_allocations();
  }
  long later = count_allocations() - first;
  printf("%f %ld %ld\n", load, peak_kib(), later);
  return 0;
}
