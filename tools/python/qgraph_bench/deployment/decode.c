// usage: decode WEIGHTS time THREADS TOKENS LENGTH
//        decode WEIGHTS allocations THREADS TOKENS LENGTH
//
// Runs the language model `net`. `time` is an engine of timing.py, whose run
// reads the last TOKENS of LENGTH. `allocations` generates from a prompt of
// TOKENS up to LENGTH, twice, and prints the allocations of each generation.

#define _POSIX_C_SOURCE 200809L

#include "common.h"

#include <string.h>

/// The tokens and their mask come before the caches.
enum { IDS, MASK, FIRST_CACHE };

typedef struct {
  net_instance *instance;
  qrt_dltensor inputs[NET_NUM_INPUTS];
  int64_t shapes[FIRST_CACHE][2];
  int64_t *ids;
} Sequence;

static void *allocate(size_t bytes) {
  void *memory = calloc(bytes, 1);
  if (!memory) {
    fputs("out of memory\n", stderr);
    exit(1);
  }
  return memory;
}

/// Makes up a text of `length` tokens.
static void start(Sequence *sequence, int64_t length) {
  for (int32_t index = 0; index < NET_NUM_INPUTS; ++index) {
    qrt_dltensor *input = &sequence->inputs[index];
    *input = *net_input_type(index);
    if (index < FIRST_CACHE) {
      input->shape = sequence->shapes[index];
      input->shape[0] = 1;
      input->shape[1] = length;
    }
    input->data = allocate(count_bytes(input));
  }
  sequence->ids = sequence->inputs[IDS].data;
  int64_t *mask = sequence->inputs[MASK].data;
  for (int64_t position = 0; position < length; ++position) {
    sequence->ids[position] = 100 + position * 37 % 1000;
    mask[position] = 1;
  }
}

/// Reads the last `tokens` of the first `length`.
static void feed(Sequence *sequence, int64_t tokens, int64_t length) {
  sequence->inputs[IDS].data = sequence->ids + length - tokens;
  sequence->shapes[IDS][1] = tokens;
  sequence->shapes[MASK][1] = length;
  check(net_run(sequence->instance, sequence->inputs, NET_NUM_INPUTS, NULL, 0));
}

static int64_t likeliest_token(Sequence *sequence) {
  qrt_dltensor result;
  check(net_result(sequence->instance, 0, &result));
  const float *logits = (float *)((char *)result.data + result.byte_offset);
  int64_t best = 0;
  for (int64_t token = 1; token < result.shape[2]; ++token)
    if (logits[token] > logits[best])
      best = token;
  return best;
}

/// Returns the allocations while it generates.
static long generate(Sequence *sequence, int64_t prompt, int64_t length) {
  feed(sequence, prompt, prompt);
  long before = count_allocations();
  for (int64_t position = prompt; position < length; ++position) {
    sequence->ids[position] = likeliest_token(sequence);
    feed(sequence, 1, position + 1);
  }
  return count_allocations() - before;
}

static void serve_blocks(Sequence *sequence, int64_t tokens, int64_t length) {
  feed(sequence, length, length);
  puts("ready");
  fflush(stdout);
  for (int runs; scanf("%d", &runs) == 1;) {
    while (runs-- > 0) {
      double before = milliseconds();
      feed(sequence, tokens, length);
      printf("%f ", milliseconds() - before);
    }
    puts("");
    fflush(stdout);
  }
}

int main(int argc, char **argv) {
  if (argc != 6)
    return 1;
  int threads = atoi(argv[3]), tokens = atoi(argv[4]), length = atoi(argv[5]);
  net_load_options options = {.size = sizeof(options), .threads = threads};
  net_model *model;
  Sequence sequence;
  check(net_load(argv[1], &options, &model));
  check(net_create_instance(model, threads, &sequence.instance));
  start(&sequence, length);
  if (strcmp(argv[2], "time") == 0) {
    serve_blocks(&sequence, tokens, length);
    return 0;
  }
  long first = generate(&sequence, tokens, length);
  long second = generate(&sequence, tokens, length);
  printf("%ld %ld\n", first, second);
  return 0;
}
