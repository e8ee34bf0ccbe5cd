//===- Queue.h - CANN's operators on a context's stream ---------*- C++ -*-===//

#ifndef QRT_ASCEND_QUEUE_H
#define QRT_ASCEND_QUEUE_H

#include "Ascend/View.h"

namespace qrt::ascend {

/// An operand that CANN takes as a list of one tensor.
struct ListOf {
  View view;
};

/// The descriptors of one operator's operands, which it owns.
class Descriptors {
public:
  Descriptors() = default;
  Descriptors(const Descriptors &) = delete;
  Descriptors &operator=(const Descriptors &) = delete;
  ~Descriptors();

  // `as` is null, and has the type that the operator takes.
  Cann::Tensor make(const View &view, Cann::Tensor as);
  Cann::List make(const ListOf &list, Cann::List as);
  Cann::Ints make(Extents values, Cann::Ints as);
  Cann::Scalar make(float value, Cann::Scalar as);
  Cann::Scalar make(int value, Cann::Scalar as);
  template <typename Given, typename Taken>
  Taken make(Given value, Taken) {
    return value;
  }

  /// The name of a function that gave no descriptor.
  const char *failed = nullptr;

private:
  template <typename Handle>
  struct Owned {
    Handle handles[8] = {};
    int count = 0;
  };
  template <typename Handle, typename Signature, typename... Arguments>
  Handle create(Owned<Handle> &owned, const Function<Signature> &function,
                Arguments... arguments);

  Owned<Cann::Tensor> tensors;
  Owned<Cann::List> lists;
  Owned<Cann::Ints> arrays;
  Owned<Cann::Scalar> scalars;
};

/// The work of one call. After a failure it queues nothing more.
class Queue {
public:
  /// Gives body(queue) twice: to size its temporaries, then to do the work.
  template <typename Body>
  static qrt_status run(Context &context, Body body) {
    Queue queue(context);
    body(queue);
    queue.isSizing = false;
    queue.used = {};
    QRT_TRY(context.reserve(queue.peak, queue.base));
    body(queue);
    return queue.status;
  }

  /// Frees the temporaries that are made during its life.
  class Scope {
  public:
    explicit Scope(Queue &queue) : queue(queue), used(queue.used) {}
    Scope(const Scope &) = delete;
    Scope &operator=(const Scope &) = delete;
    ~Scope() { queue.used = used; }

  private:
    Queue &queue;
    WorkspacePlan used;
  };

  View temporary(Type type, Extents extents);
  /// A dense temporary with the shape of `view`.
  View temporaryLike(const View &view, Type type);
  /// Waits for the stream.
  View upload(const int64_t *values, int64_t count);

  /// Takes the operands in CANN's order: a View for a tensor, a float or an int
  /// for a scalar, and Extents for an array.
  template <typename... Taken, typename... Given>
  void call(const Operator<Taken...> &op, const Given &...operands) {
    if (isSizing || status != QRT_OK || (status = context.require(op)))
      return;
    Descriptors descriptors;
    [&](Taken... taken) {
      uint64_t scratchBytes = 0;
      aclOpExecutor *executor = nullptr;
      int code =
          descriptors.failed ? 0 : op.plan(taken..., &scratchBytes, &executor);
      status =
          launch(op.name, descriptors, code, op.run, scratchBytes, executor);
    }(descriptors.make(operands, Taken{})...);
  }

  // Elementwise, with broadcasting. A target may be strided, or empty.
  void fill(const View &target, int value);
  void copy(const View &target, const View &source);
  /// target += factor * source.
  void add(const View &target, const View &source, int factor = 1);
  void multiply(const View &target, const View &source) {
    call(cann().mul, target, source, target);
  }
  /// A dense copy in `type`, unless `source` is that already.
  View dense(const View &source, Type type);

  Context &context;

private:
  explicit Queue(Context &context) : context(context) {}

  qrt_status launch(const char *name, const Descriptors &descriptors,
                    int planCode, Operator<>::Run run, uint64_t scratchBytes,
                    aclOpExecutor *executor);

  bool isSizing = true;
  qrt_status status = QRT_OK;
  char *base = nullptr;
  WorkspacePlan used, peak;
};

} // namespace qrt::ascend

#endif // QRT_ASCEND_QUEUE_H
