// usage: llama GGUF time|logits|score=FILE THREADS TOKENS LENGTH BATCH
// ATTENTION
//        llama GGUF quantize OUTPUT
//
// Runs a language model in llama.cpp as decode.c runs ours. ATTENTION is
// `plain` or `flash` on a cache of f16, or `q8_0` for flash attention on such a
// cache. `quantize` does what `llama-quantize --pure Q4_0` does.

#include "../deployment/text.h"

#include <ggml-cpu.h>
#include <llama.h>

typedef struct {
  struct llama_context *context;
  llama_batch step;
  int batch, tokens, length;
} Sequence;

static void log_errors(enum ggml_log_level level, const char *text,
                       void *unused) {
  if (level == GGML_LOG_LEVEL_ERROR)
    fputs(text, stderr);
}

static int quantize(const char *source, const char *output) {
  llama_model_quantize_params options = llama_model_quantize_default_params();
  options.ftype = LLAMA_FTYPE_MOSTLY_Q4_0;
  options.pure = true;
  return llama_model_quantize(source, output, &options) != 0;
}

static struct llama_context *start(struct llama_model *model, int threads,
                                   int length, int batch,
                                   const char *attention) {
  struct llama_context_params options = llama_context_default_params();
  options.n_ctx = batch * length;
  options.n_batch = batch * length;
  options.n_seq_max = batch;
  options.n_threads = options.n_threads_batch = threads;
  options.flash_attn_type = strcmp(attention, "plain") == 0
                                ? LLAMA_FLASH_ATTN_TYPE_DISABLED
                                : LLAMA_FLASH_ATTN_TYPE_ENABLED;
  if (strcmp(attention, "q8_0") == 0)
    options.type_k = options.type_v = GGML_TYPE_Q8_0;
  struct llama_context *context = llama_init_from_model(model, options);
  if (!context)
    fail("llama.cpp cannot create a context");
  // One pool for all runs, as in llama-bench.
  struct ggml_threadpool_params pool = ggml_threadpool_params_default(threads);
  llama_attach_threadpool(context, ggml_threadpool_new(&pool), NULL);
  return context;
}

static void add_token(llama_batch *step, int sequence, int position, int token,
                      bool needs_logits) {
  int index = step->n_tokens++;
  step->token[index] = token;
  step->pos[index] = position;
  step->n_seq_id[index] = 1;
  step->seq_id[index][0] = sequence;
  step->logits[index] = needs_logits;
}

/// Reads the tokens that were added, in place of those from `first` on.
static void run(Sequence *sequence, int first) {
  llama_memory_seq_rm(llama_get_memory(sequence->context), -1, first, -1);
  if (llama_decode(sequence->context, sequence->step))
    fail("llama.cpp cannot decode");
  llama_synchronize(sequence->context);
  sequence->step.n_tokens = 0;
}

/// Computes logits for the last token only.
static void read_last_tokens(void *state) {
  Sequence *sequence = state;
  int first = sequence->length - sequence->tokens;
  for (int row = 0; row < sequence->batch; ++row)
    for (int position = first; position < sequence->length; ++position)
      add_token(&sequence->step, row, position, token_at(row, position),
                position + 1 == sequence->length);
  run(sequence, first);
}

static const float *last_logits(Sequence *sequence, int *count) {
  *count = llama_vocab_n_tokens(
      llama_model_get_vocab(llama_get_model(sequence->context)));
  return llama_get_logits_ith(sequence->context, sequence->tokens - 1);
}

static const float *predict(void *state, int token, int position, int *count) {
  Sequence *sequence = state;
  add_token(&sequence->step, 0, position, token, true);
  run(sequence, position);
  return last_logits(sequence, count);
}

int main(int argc, char **argv) {
  llama_log_set(log_errors, NULL);
  llama_backend_init();
  if (argc == 4)
    return quantize(argv[1], argv[3]);
  if (argc != 8)
    return 1;
  int threads = atoi(argv[3]), tokens = atoi(argv[4]), length = atoi(argv[5]),
      batch = atoi(argv[6]);
  struct llama_model *model =
      llama_model_load_from_file(argv[1], llama_model_default_params());
  if (!model)
    return 1;
  Sequence sequence = {start(model, threads, length, batch, argv[7]),
                       llama_batch_init(batch * length, 0, 1), batch, length,
                       length};
  if (strncmp(argv[2], "score=", 6) == 0) {
    sequence.tokens = 1;
    print_perplexity(argv[2] + 6, length, predict, &sequence);
    return 0;
  }
  if (tokens < length)
    read_last_tokens(&sequence);
  sequence.tokens = tokens;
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
