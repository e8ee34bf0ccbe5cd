// Runs a compiled model with one input and one f32 output of static shapes: on
// a stream, then replayed from a CUDA graph on a new input.
//
// Usage: client WEIGHTS INPUT EXPECTED, the last two as raw bytes.

#include "net.h"

#include <cuda_runtime_api.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define REQUIRE(call)                                                          \
  do {                                                                         \
    if (call) {                                                                \
      printf("failed: %s: %s\n", #call, net_last_error());                     \
      return 1;                                                                \
    }                                                                          \
  } while (0)

static size_t countBytes(const qrt_dltensor *tensor) {
  size_t bytes = tensor->dtype.bits / 8;
  for (int axis = 0; axis < tensor->ndim; ++axis)
    bytes *= tensor->shape[axis];
  return bytes;
}

int main(int argc, char **argv) {
  net_model *model;
  net_instance *instance;
  cudaStream_t stream;
  REQUIRE(argc != 4 || net_load(argv[1], NULL, &model));
  REQUIRE(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  REQUIRE(net_create_stream_instance(model, stream, &instance));

  qrt_dltensor input = *net_input_type(0), output = *net_output_type(0);
  size_t inputBytes = countBytes(&input), outputBytes = countBytes(&output);
  char *host = calloc(inputBytes + outputBytes, 1);
  REQUIRE(cudaMalloc(&input.data, inputBytes));
  REQUIRE(cudaMalloc(&output.data, outputBytes));
  REQUIRE(cudaMemsetAsync(input.data, 0, inputBytes, stream));
  REQUIRE(net_run(instance, &input, 1, &output, 1) !=
          NET_STATUS_INVALID_ARGUMENT);
  input.device.device_type = output.device.device_type = 2;
  REQUIRE(net_run(instance, &input, 1, &output, 1));

  cudaGraph_t graph;
  cudaGraphExec_t replay;
  REQUIRE(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  REQUIRE(net_run(instance, &input, 1, &output, 1));
  REQUIRE(cudaStreamEndCapture(stream, &graph));
  REQUIRE(cudaGraphInstantiate(&replay, graph, 0));
  FILE *in = fopen(argv[2], "rb"), *out = fopen(argv[3], "rb");
  REQUIRE(!in || !out || fread(host, 1, inputBytes, in) != inputBytes);
  REQUIRE(
      cudaMemcpyAsync(input.data, host, inputBytes, cudaMemcpyDefault, stream));
  REQUIRE(cudaGraphLaunch(replay, stream));
  REQUIRE(net_synchronize(instance));
  REQUIRE(cudaMemcpy(host, output.data, outputBytes, cudaMemcpyDefault));
  for (size_t index = 0; index < outputBytes / sizeof(float); ++index) {
    float expected, actual = ((float *)host)[index];
    REQUIRE(fread(&expected, sizeof(expected), 1, out) != 1);
    REQUIRE(!(fabsf(actual - expected) <= 1e-5f * (1 + fabsf(expected))));
  }
  fclose(in);
  fclose(out);

  net_destroy_instance(instance);
  net_unload(model);
  free(host);
  puts("ok   the graph's replay agrees with the CPU");
  return 0;
}
