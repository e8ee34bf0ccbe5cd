// usage: llama GGUF time|logits THREADS TOKENS LENGTH flash|plain
//        llama GGUF quantize OUTPUT pure|mixed
//
// Runs a language model in llama.cpp as decode.c runs ours, with or without
// flash attention. `quantize` does what `llama-quantize [--pure] Q4_0` does.

#include "../deployment/blocks.h"
#include "../deployment/text.h"

#include <ggml-cpu.h>
#include <llama.h>

typedef struct {
  struct llama_context *context;
  llama_token *ids;
  int tokens, length;
} Sequence;

static void log_errors(enum ggml_log_level level, const char *text,
                       void *unused) {
  if (level == GGML_LOG_LEVEL_ERROR)
    fputs(text, stderr);
}

static int quantize(const char *source, const char *output, bool pure) {
  llama_model_quantize_params options = llama_model_quantize_default_params();
  options.ftype = LLAMA_FTYPE_MOSTLY_Q4_0;
  options.pure = pure;
  return llama_model_quantize(source, output, &options) != 0;
}

static struct llama_context *start(struct llama_model *model, int threads,
                                   int length, bool flash) {
  struct llama_context_params options = llama_context_default_params();
  options.n_ctx = length;
  options.n_threads = options.n_threads_batch = threads;
  options.flash_attn_type =
      flash ? LLAMA_FLASH_ATTN_TYPE_ENABLED : LLAMA_FLASH_ATTN_TYPE_DISABLED;
  struct llama_context *context = llama_init_from_model(model, options);
  if (!context)
    fail("llama.cpp cannot create a context");
  // One pool for all runs, as in llama-bench.
  struct ggml_threadpool_params pool = ggml_threadpool_params_default(threads);
  llama_attach_threadpool(context, ggml_threadpool_new(&pool), NULL);
  return context;
}

/// Computes logits for the last token only.
static void read_last_tokens(void *state) {
  Sequence *sequence = state;
  int first = sequence->length - sequence->tokens;
  llama_memory_seq_rm(llama_get_memory(sequence->context), 0, first, -1);
  llama_batch batch =
      llama_batch_get_one(sequence->ids + first, sequence->tokens);
  if (llama_decode(sequence->context, batch))
    fail("llama.cpp cannot decode");
  llama_synchronize(sequence->context);
}

int main(int argc, char **argv) {
  llama_log_set(log_errors, NULL);
  llama_backend_init();
  if (argc == 5)
    return quantize(argv[1], argv[3], strcmp(argv[4], "pure") == 0);
  if (argc != 7)
    return 1;
  int threads = atoi(argv[3]), tokens = atoi(argv[4]), length = atoi(argv[5]);
  struct llama_model *model =
      llama_model_load_from_file(argv[1], llama_model_default_params());
  if (!model)
    return 1;
  Sequence sequence = {
      start(model, threads, length, strcmp(argv[6], "flash") == 0),
      allocate(length * sizeof(llama_token)), length, length};
  for (int position = 0; position < length; ++position)
    sequence.ids[position] = token_at(position);
  read_last_tokens(&sequence);
  sequence.tokens = tokens;
  if (strcmp(argv[2], "time") == 0) {
    serve_blocks(read_last_tokens, &sequence);
    return 0;
  }
  read_last_tokens(&sequence);
  print_logits(llama_get_logits_ith(sequence.context, -1),
               llama_vocab_n_tokens(llama_model_get_vocab(model)));
  return 0;
}
