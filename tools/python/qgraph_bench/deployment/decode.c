// usage: decode WEIGHTS time|logits|allocations|score=FILE THREADS TOKENS
// LENGTH
//
// Runs the language model `net`. `time` is an engine of timing.py, whose run
// reads the last TOKENS of LENGTH in each sequence of the batch, and `logits`
// prints the first sequence's result of that run. `allocations` generates from
// a prompt of TOKENS up to LENGTH, twice, and prints the allocations of each
// generation. `score` prints the perplexity on a file of tokens.

#define _POSIX_C_SOURCE 200809L

#include "common.h"
#include "text.h"

/// The tokens and their mask come before the caches.
enum { IDS, MASK, FIRST_CACHE };

typedef struct {
  net_instance *instance;
  qrt_dltensor inputs[NET_NUM_INPUTS];
  int64_t shapes[FIRST_CACHE][2];
  int64_t batch, tokens, length;
} Sequence;

static void start(Sequence *sequence, int64_t length) {
  sequence->batch = net_input_type(IDS)->shape[0];
  for (int32_t index = 0; index < NET_NUM_INPUTS; ++index) {
    qrt_dltensor *input = &sequence->inputs[index];
    *input = *net_input_type(index);
    if (index < FIRST_CACHE) {
      input->shape = sequence->shapes[index];
      input->shape[0] = sequence->batch;
      input->shape[1] = length;
    }
    input->data = allocate(count_bytes(input));
  }
  int64_t *mask = sequence->inputs[MASK].data;
  for (int64_t index = 0; index < sequence->batch * length; ++index)
    mask[index] = 1;
}

static void run(Sequence *sequence, int64_t tokens, int64_t length) {
  sequence->shapes[IDS][1] = tokens;
  sequence->shapes[MASK][1] = length;
  check(net_run(sequence->instance, sequence->inputs, NET_NUM_INPUTS, NULL, 0));
}

/// Reads the last `tokens` of the first `length` of the made-up text.
static void feed(Sequence *sequence, int64_t tokens, int64_t length) {
  int64_t *ids = sequence->inputs[IDS].data;
  for (int64_t row = 0; row < sequence->batch; ++row)
    for (int64_t position = length - tokens; position < length; ++position)
      *ids++ = token_at(row, position);
  run(sequence, tokens, length);
}

static const float *last_logits(Sequence *sequence, int *count) {
  qrt_dltensor result;
  check(net_result(sequence->instance, 0, &result));
  *count = result.shape[2];
  return (float *)((char *)result.data + result.byte_offset);
}

static const float *predict(void *state, int token, int position, int *count) {
  Sequence *sequence = state;
  *(int64_t *)sequence->inputs[IDS].data = token;
  run(sequence, 1, position + 1);
  return last_logits(sequence, count);
}

/// Returns the allocations while it generates.
static long generate(Sequence *sequence, int64_t prompt, int64_t length) {
  feed(sequence, prompt, prompt);
  long before = count_allocations();
  for (int64_t position = prompt; position < length; ++position)
    feed(sequence, 1, position + 1);
  return count_allocations() - before;
}

static void read_last_tokens(void *state) {
  Sequence *sequence = state;
  feed(sequence, sequence->tokens, sequence->length);
}

int main(int argc, char **argv) {
  if (argc != 6)
    return 1;
  int threads = atoi(argv[3]), tokens = atoi(argv[4]), length = atoi(argv[5]);
  net_load_options options = {.size = sizeof(options), .threads = threads};
  net_model *model;
  Sequence sequence = {.tokens = tokens, .length = length};
  check(net_load(argv[1], &options, &model));
  check(net_create_instance(model, threads, &sequence.instance));
  start(&sequence, length);
  if (strcmp(argv[2], "allocations") == 0) {
    long first = generate(&sequence, tokens, length);
    long second = generate(&sequence, tokens, length);
    printf("%ld %ld\n", first, second);
    return 0;
  }
  if (strncmp(argv[2], "score=", 6) == 0) {
    print_perplexity(argv[2] + 6, length, predict, &sequence);
    return 0;
  }
  if (tokens < length)
    feed(&sequence, length, length);
  if (strcmp(argv[2], "time") == 0) {
    serve_blocks(read_last_tokens, &sequence);
    return 0;
  }
  read_last_tokens(&sequence);
  int count;
  const float *logits = last_logits(&sequence, &count);
  print_logits(logits, count);
  return 0;
}
