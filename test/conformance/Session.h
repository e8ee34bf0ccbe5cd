//===- Session.h - One case of the conformance suite ------------*- C++ -*-===//

#ifndef QRT_TEST_CONFORMANCE_SESSION_H
#define QRT_TEST_CONFORMANCE_SESSION_H

#include "Caller.h"

#include <deque>

namespace qrt::test {

/// The least and the greatest value that each element of a result may have.
struct Bounds {
  Tensor low, high;
};

/// A context of the target, with tensors in its arena.
class Session : public Caller {
public:
  Session();
  Session(const Session &) = delete;
  ~Session();

  bool has(Ability ability) const {
    return (target.abilities & ability) == ability;
  }

  /// A copy in the target's memory; null for an absent tensor.
  const qrt_tensor *put(Typed tensor);
  /// A poisoned tensor, which `verify` compares with `bounds`.
  const qrt_tensor *expect(const Bounds &bounds);
  /// Reads the results without synchronizing first, as a lowered model does.
  void verify();
  void forgetResults() { results.clear(); }
  qrt_status finishWork() const {
    return target.synchronize ? target.synchronize(context) : QRT_OK;
  }

  const Target target = describeTarget();

private:
  struct Result {
    Bounds bounds;
    const qrt_tensor *tensor;
    /// The next tensor in the arena, which must stay as it is.
    const qrt_tensor *guard;
  };

  void copy(Target::Copy call, const qrt_tensor &source,
            const qrt_tensor &destination) const;
  Tensor get(const qrt_tensor &tensor) const;

  char *base = nullptr;
  int64_t used = 0;
  std::deque<qrt_tensor> views;
  std::vector<Result> results;
};

/// Layers on seeded data, against the reference.
std::vector<Check> resultChecks();
/// Queues a small case of each call that the target has.
void queueEachCall(Session &session, Random &random);

} // namespace qrt::test

#endif // QRT_TEST_CONFORMANCE_SESSION_H
