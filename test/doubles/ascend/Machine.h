//===- Machine.h - A strict stand-in for CANN on an Atlas A2 ----*- C++ -*-===//
//
// It follows the vendor's documents, and shares nothing with the runtime. It
// also rejects legal uses that it does not model.
//
//===----------------------------------------------------------------------===//

#ifndef QRT_TEST_ASCEND_MACHINE_H
#define QRT_TEST_ASCEND_MACHINE_H

#include "Control.h"

#include <vector>

enum aclDataType : int {
  ACL_FLOAT = 0,
  ACL_FLOAT16 = 1,
  ACL_INT8 = 2,
  ACL_INT32 = 3,
  ACL_UINT8 = 4,
  ACL_INT16 = 6,
  ACL_UINT16 = 7,
  ACL_INT64 = 9,
  ACL_INT4 = 29,
};
enum aclFormat : int { ACL_FORMAT_ND = 2, ACL_FORMAT_NCDHW = 30 };
enum {
  ACL_ERROR_INVALID_PARAM = 100000,
  ACL_ERROR_REPEAT_INITIALIZE = 100002,
  ACL_ERROR_RT_INVALID_DEVICEID = 107001,
  ACL_ERROR_RT_CONTEXT_NULL = 107002,
  ACL_ERROR_RT_STREAM_CONTEXT = 107003,
  ACLNN_ERR_PARAM_NULLPTR = 161001,
  ACLNN_ERR_PARAM_INVALID = 161002,
  ACL_ERROR_RT_MEMORY_ALLOCATION = 207001,
  ACLNN_ERR_RUNTIME_ERROR = 361001,
  ACL_ERROR_RT_AICORE_EXCEPTION = 507015,
  ACL_ERROR_RT_DRV_INTERNAL_ERROR = 507899,
  ACLNN_ERR_INNER = 561000,
};

using Shape = std::vector<int64_t>;
/// Elements in row-major order. A double holds each that the tests use.
using Values = std::vector<double>;

/// Counts itself among the live objects.
struct Counted {
  Counted();
  Counted(const Counted &) : Counted() {}
  ~Counted();
};

struct aclTensor : Counted {
  int64_t size() const;
  /// From the first element to the last.
  int64_t bytes() const;
  bool isContiguous() const;
  /// Whether swapping the last two axes would make it contiguous.
  bool isTransposed() const;
  /// Broadcasts to `target`.
  Values load(const Shape &target) const;
  Values load() const { return load(shape); }
  /// Converts as a cast does.
  void store(const Values &values) const;

  aclDataType type;
  aclFormat format;
  Shape shape, strides;
  char *data;
  int64_t storageBytes;
};
struct aclScalar : Counted {
  double value;
  bool isFloat;
};
struct aclIntArray : Counted {
  Shape values;
};
struct aclTensorList : Counted {
  std::vector<const aclTensor *> tensors;
};

/// An operator's work, with copies of its operands. The last is the result.
struct aclOpExecutor : Counted {
  using Compute = Values (*)(const aclOpExecutor &);

  /// Null if an optional operand is absent.
  const aclTensor *operand(size_t index) const {
    return operands[index].shape.empty() ? nullptr : &operands[index];
  }
  const aclTensor &result() const { return operands.back(); }
  /// An operand, broadcast to the result.
  Values spread(size_t index) const {
    return operands[index].load(result().shape);
  }

  const char *name = nullptr;
  std::vector<aclTensor> operands;
  Values attributes;
  Compute compute = nullptr;
  bool mayRepeat = true, isRepeatable = false;
  uint64_t workspaceBytes = 0;
  void *workspace = nullptr;
  /// Runs it; libascendcl.so knows nothing of tensors.
  void (*execute)(const aclOpExecutor &) = nullptr;
  bool (*touches)(const aclOpExecutor &, const char *begin,
                  const char *end) = nullptr;
};

namespace cann {

struct Error {
  int code;
  const char *reason;
};

inline void require(bool holds, const char *reason,
                    int code = ACLNN_ERR_PARAM_INVALID) {
  if (!holds)
    throw Error{code, reason};
}

template <typename... Pointers>
void requirePresent(Pointers... pointers) {
  require((pointers && ...), "an operand is null", ACLNN_ERR_PARAM_NULLPTR);
}

/// Holds the double's lock.
struct Lock {
  Lock();
  ~Lock();
};

/// Throws `code` if this is the call to fail.
void injectFailure(const char *name, int code);
int report(const char *name, const Error &error);
/// Ends the process, for a misuse that CANN would not report.
[[noreturn]] void violate(const char *rule);

/// The frame of every call that returns a code.
template <typename Body>
int guard(const char *name, int injectedCode, Body body) {
  Lock lock;
  try {
    injectFailure(name, injectedCode);
    body();
    return 0;
  } catch (const Error &error) {
    return report(name, error);
  }
}

/// The host bytes behind a range of the current device's memory.
char *resolve(const void *address, int64_t bytes);
void enqueue(void *stream, const aclOpExecutor &work);

/// Whether both the context and the process ask for it.
bool isDeterministic();

double roundToHalf(double value);
/// Ends an operator's first phase.
aclOpExecutor *plan(std::initializer_list<const aclTensor *> operands,
                    Values attributes, aclOpExecutor::Compute compute);
int launch(const char *name, void *workspace, uint64_t bytes,
           aclOpExecutor *executor, void *stream);

/// The frame of a first phase, whose `body` gives the result of `plan`.
template <typename Body>
int firstPhase(const char *name, uint64_t *bytes, aclOpExecutor **executor,
               Body body) {
  return guard(name, ACLNN_ERR_INNER, [&] {
    requirePresent(bytes, executor);
    *executor = body();
    (*executor)->name = name;
    // An operator that has run may come from CANN's cache.
    (*executor)->mayRepeat &= countRuns(name) == 0;
    *bytes = (*executor)->workspaceBytes;
  });
}

} // namespace cann

#define CANN_EXPAND(...) __VA_ARGS__

/// Defines both phases of an operator. The body that follows is its first.
#define CANN_OPERATOR(name, parameters, arguments)                             \
  static aclOpExecutor *name##Plan parameters;                                 \
  extern "C" int name(void *workspace, uint64_t bytes,                         \
                      aclOpExecutor *executor, void *stream) {                 \
    return cann::launch(#name, workspace, bytes, executor, stream);            \
  }                                                                            \
  extern "C" int name##GetWorkspaceSize(                                       \
      CANN_EXPAND parameters, uint64_t *bytes, aclOpExecutor **executor) {     \
    return cann::firstPhase(#name, bytes, executor,                            \
                            [&] { return name##Plan arguments; });             \
  }                                                                            \
  static aclOpExecutor *name##Plan parameters

using Tensor = const aclTensor *;
using Scalar = const aclScalar *;
using Ints = const aclIntArray *;
using List = const aclTensorList *;

#endif // QRT_TEST_ASCEND_MACHINE_H
