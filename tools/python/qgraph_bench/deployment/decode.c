// usage: decode WEIGHTS time|logits|allocations THREADS TOKENS LENGTH
//
// Runs the language model `net`. `time` is an engine of timing.py, whose run
// reads the last TOKENS of LENGTH, and `logits` prints the result of that run.
// `allocations` generates from a prompt of TOKENS up to LENGTH, twice, and
// prints the allocations of each generation.

#define _POSIX_C_SOURCE 200809L

#include "common.h"
#include "text.h"

/// The tokens and their mask come before the caches.
enum { IDS, MASK, FIRST_CACHE };

typedef struct {
  net_instance *instance;
  qrt_dltensor inputs[NET_NUM_INPUTS];
  int64_t shapes[FIRST_CACHE][2];
  int64_t *ids;
  int64_t tokens, length;
} Sequence;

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
    sequence->ids[position] = token_at(position);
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

static const float *last_logits(Sequence *sequence, int64_t *count) {
  qrt_dltensor result;
  check(net_result(sequence->instance, 0, &result));
  *count = result.shape[2];
  return (float *)((char *)result.data + result.byte_offset);
}

static int64_t likeliest_token(Sequence *sequence) {
  int64_t count;
  const float *logits = last_logits(sequence, &count);
  int64_t best = 0;
  for (int64_t token = 1; token < count; ++token)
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
  feed(&sequence, length, length);
  if (strcmp(argv[2], "time") == 0) {
    serve_blocks(read_last_tokens, &sequence);
    return 0;
  }
  read_last_tokens(&sequence);
  int64_t count;
  const float *logits = last_logits(&sequence, &count);
  print_logits(logits, count);
  return 0;
}
