//===- qrt.h - Types shared by every QGraph runtime ---------------*- C -*-===//
//
// Each target implements the same calls under its own prefix (qrt_cpu_*, ...).
// No call aborts: a failure returns a status and leaves a message in the
// context. With a null context, a call that returns a status does nothing and
// returns QRT_INVALID_ARGUMENT. docs/internals/runtime.md defines the
// arithmetic.
//
//===----------------------------------------------------------------------===//

#ifndef QRT_QRT_H
#define QRT_QRT_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define QRT_ABI_VERSION 1
#define QRT_MAX_RANK 8

typedef int32_t qrt_status;
enum {
  QRT_OK = 0,
  QRT_INVALID_ARGUMENT = 1,
  QRT_OUT_OF_MEMORY = 2,
  QRT_UNSUPPORTED = 3,
  /// An assertion in the model failed, such as an index out of range.
  QRT_MODEL_ERROR = 4,
  /// A device or its driver is missing, or failed.
  QRT_DEVICE_ERROR = 5,
};

typedef int32_t qrt_dtype;
enum {
  QRT_NONE = 0,
  QRT_F32 = 1,
  QRT_F64 = 2,
  QRT_F16 = 3,
  QRT_BF16 = 4,
  QRT_I8 = 5,
  QRT_U8 = 6,
  QRT_I16 = 7,
  QRT_I32 = 8,
  QRT_I64 = 9,
  /// One byte, 0 or 1.
  QRT_BOOL = 10,
  QRT_U16 = 11,
  QRT_U32 = 12,
  QRT_U64 = 13,
};

/// Threads, workspace and last error. One caller uses a context at a time.
typedef struct qrt_context qrt_context;

/// Prepared weights and constants. Immutable, so contexts may share it.
typedef struct qrt_layer qrt_layer;

/// A tensor that an accelerator keeps for every run. Contexts may share it.
typedef struct qrt_constant qrt_constant;

/// A dense row-major tensor. Entries of `shape` past `rank` are never read.
typedef struct qrt_tensor {
  void *data;
  qrt_dtype dtype;
  int32_t rank;
  int64_t shape[QRT_MAX_RANK];
} qrt_tensor;

// Every struct that starts with `size` may grow at its end. Set `size` to the
// struct's sizeof. Fields that an older caller lacks are read as 0.

typedef struct qrt_context_options {
  uint32_t size;
  /// 0 takes OMP_NUM_THREADS, else every CPU that affinity and quota allow.
  int32_t threads;
  void *user_data;
} qrt_context_options;

/// The options of a context on an accelerator.
typedef struct qrt_device_options {
  uint32_t size;
  /// The device's number, as its vendor's runtime counts.
  int32_t device;
  void *user_data;
  /// The caller's stream on that device. Null is the default stream.
  void *stream;
  /// Device memory for scratch, aligned to 256 bytes. If it is null, the
  /// context allocates its own.
  void *workspace;
  int64_t workspace_bytes;
  /// A set of QRT_DEVICE flags.
  uint64_t flags;
} qrt_device_options;

enum {
  /// Calls check their arguments and record the workspace that they need, but
  /// compute nothing and touch no tensor. Prepare calls work as usual.
  QRT_DEVICE_MEASURE_ONLY = 1,
};

/// How a tensor stores real numbers. For QRT_I8, QRT_U8, QRT_I16 and QRT_U16,
/// real = (q - zero_point) * scale, and results saturate to [min, max].
/// For QRT_F32 the other fields are ignored. QRT_NONE marks an absent tensor.
typedef struct qrt_encoding {
  qrt_dtype dtype;
  float scale;
  int32_t zero_point;
  int32_t min;
  int32_t max;
} qrt_encoding;

/// Flags for a descriptor's `rounding`, which applies to its output. Without
/// them, encoding rounds y * (1 / scale) to the nearest integer, ties to even.
enum {
  /// y / scale instead of y * (1 / scale).
  QRT_ROUND_DIVIDE = 1,
  /// Ties round away from zero, as in roundf.
  QRT_ROUND_TIES_AWAY = 2,
};

/// y = encode(clamp(y + decode(residual), clamp_min, clamp_max)).
/// Infinite bounds mean no clamp.
typedef struct qrt_epilogue {
  qrt_encoding residual;
  float clamp_min;
  float clamp_max;
  qrt_encoding output;
} qrt_epilogue;

/// A sliding window; each pair is {height, width}.
typedef struct qrt_window {
  int32_t kernel[2];
  int32_t stride[2];
  int32_t dilation[2];
  int32_t pad_before[2];
  int32_t pad_after[2];
} qrt_window;

typedef struct qrt_linear_desc {
  uint32_t size;
  qrt_encoding input;
  /// Non-zero: each call brings one scale a row, which replaces input.scale.
  int32_t has_row_scales;
  qrt_epilogue epilogue;
  int32_t rounding;
} qrt_linear_desc;

typedef struct qrt_packed_desc {
  uint32_t size;
} qrt_packed_desc;

typedef struct qrt_conv2d_desc {
  uint32_t size;
  qrt_encoding input;
  qrt_window window;
  int32_t groups;
  qrt_epilogue epilogue;
  int32_t rounding;
} qrt_conv2d_desc;

/// Flags for a matmul's `rhs_layout`. Without them, rhs is [B, K, N].
enum {
  /// rhs is stored as [B, N, K].
  QRT_RHS_TRANSPOSED = 1,
  /// Axis 1 of rhs may be longer than the lhs's K or, if rhs is transposed, the
  /// output's N. The rest of each matrix is never read.
  QRT_RHS_PREFIX = 2,
};

typedef struct qrt_matmul_desc {
  uint32_t size;
  qrt_encoding lhs;
  /// QRT_F32 beside a float lhs, else any integer encoding.
  qrt_encoding rhs;
  qrt_epilogue epilogue;
  int32_t rounding;
  int32_t rhs_layout;
} qrt_matmul_desc;

/// A coded row holds D numbers in i8 storage, as a quantized key-value cache
/// does: D codes c of `bits` bits, 8 or 4, and then an f32 scale. D is even. Of
/// two 4-bit codes the first has the low bits, and all codes are signed.
///
///   row = H * (c * scale) / n               with 8 bits
///   row = H * ((2 * c + 1) * scale) / n     with 4 bits
///
/// H is Sylvester's Hadamard matrix of order n, applied to each run of n
/// numbers, where n is the largest power of two that divides D.
typedef struct qrt_coded_rows_desc {
  uint32_t size;
  int32_t bits;
} qrt_coded_rows_desc;

/// The most numbers in a key of integers. Their sums are then exact as floats.
enum { QRT_DEEPEST_INTEGER_KEYS = 512 };

typedef struct qrt_attention_desc {
  uint32_t size;
  float scale;
  /// If positive, score = cap * tanh(score / cap).
  float cap;
  /// The lowest bias: -INFINITY, or at most -1e30.
  float hidden;
  /// Of coded rows. Floats ignore them.
  int32_t key_bits;
  int32_t value_bits;
  /// Matrix b of the queries takes matrix (b / repeats) % count of each bias,
  /// and of the bounds. 0 counts as 1.
  int32_t bias_repeats[2];
  int32_t bounds_repeats;
  qrt_encoding output;
  int32_t rounding;
  /// 8 lets the kernel round f32 operands to bytes, where that is faster and
  /// costs little. 0 keeps them as they are.
  int32_t product_bits;
  /// Only for integer queries.
  int32_t query_zero_point;
  float value_scale;
} qrt_attention_desc;

typedef struct qrt_pool2d_desc {
  uint32_t size;
  qrt_encoding input;
  /// A kernel extent of 0 covers that whole axis of the input.
  qrt_window window;
  /// Average pooling divides each window's sum by this.
  float divisor;
  qrt_encoding output;
  int32_t rounding;
} qrt_pool2d_desc;

typedef struct qrt_convert_desc {
  uint32_t size;
  /// The encoding of the integer side.
  qrt_encoding encoding;
  int32_t rounding;
} qrt_convert_desc;

/// The algorithms of weight_quantize.
enum {
  /// Symmetric i8, with the largest magnitude of each column as its scale.
  QRT_WEIGHT_ONLY_INT8 = 0,
};

typedef struct qrt_weight_quantize_desc {
  uint32_t size;
  int32_t algorithm;
  /// 0 or -1: one scale a column. Groups are unimplemented.
  int32_t group_size;
} qrt_weight_quantize_desc;

/// Works on items [begin, end). Returns null, or a message with static storage.
typedef const char *(*qrt_task)(void *arguments, int64_t begin, int64_t end);

// The interface of a lowered model. `weights` is a table that the caller owns:
// one pointer for each of the model's constants, then one zeroed slot for each
// prepared layer. Prepare fills the slots; contexts then share the table.
// Destroy frees the slots, also after a failed prepare. On a device, prepare
// also points the constants that runs read at their copies there.

typedef qrt_status (*qrt_prepare_fn)(qrt_context *context, void **weights);
/// An output whose `data` is null is pointed at memory of the context, valid
/// until its next run. Any other output must have the result's type and shape.
typedef qrt_status (*qrt_run_fn)(qrt_context *context, void *const *weights,
                                 const qrt_tensor *inputs, qrt_tensor *outputs);
typedef void (*qrt_destroy_fn)(void **weights);

#ifdef __cplusplus
}
#endif

#endif // QRT_QRT_H
