//===- Main.cpp - The conformance suite -----------------------------------===//
//
// usage: qrt-conformance-TARGET [--quick] [CHECK]
//
// The exit status is 77 if the runtime finds no SDK or no device.
//
//===----------------------------------------------------------------------===//

#include "Double.h"
#include "Session.h"

#include <cstdio>

using namespace qrt::test;

static void checkBadLayers(Random &random) {
  Session session;
  qrt_context *context = session.context;
  auto rejects = [&](qrt_status status, const char *text) {
    session.fails(status, QRT_INVALID_ARGUMENT, text);
  };
  Tensor weight(QRT_I8, {2, 3}), scales(QRT_F32, {2}, 1);
  qrt_linear_desc desc = {sizeof(desc), kSigned, 0, kPlainFloat, 0};
  qrt_layer *layer = nullptr;
  auto prepare = [&](const qrt_linear_desc *given, const Tensor &givenScales) {
    return session.prepareLinear(context, given, weight.abi(),
                                 givenScales.abi(), nullptr, &layer);
  };
  rejects(prepare(nullptr, scales), "expected a descriptor");
  rejects(prepare(&desc, Tensor(QRT_F32, {3})), "weight scales to be 2xf32");
  rejects(prepare(&desc, Tensor(QRT_F32, {2}, NAN)), "finite, positive");
  require(!layer, "a failed prepare call gave a layer");
  session.ok(prepare(&desc, scales));
  const qrt_layer *linear = session.keep(layer);

  const qrt_tensor *input = session.put(Tensor(QRT_I8, {4, 3}));
  const qrt_tensor *output = session.put(Tensor(QRT_F32, {4, 2}));
  const qrt_tensor *floats = session.put(Tensor(QRT_F32, {4, 3}));
  rejects(session.linear(context, nullptr, input, nullptr, nullptr, output),
          "expected a layer");
  rejects(session.linear(context, linear, floats, nullptr, nullptr, output),
          "input to hold i8");
  rejects(session.linear(context, linear, input, nullptr, nullptr, floats),
          "output to be 4x2xf32");
  rejects(session.linear(context, linear, input, nullptr, output, output),
          "no residual");
  rejects(session.linear(context, linear, input, output, nullptr, output),
          "no row scales");
  rejects(session.conv2d(context, linear, input, nullptr, output),
          "conv2d_prepare");
  require(session.linear(nullptr, linear, input, nullptr, nullptr, output) ==
              QRT_INVALID_ARGUMENT,
          "a call took a null context");

  qrt_conv2d_desc window = {sizeof(window), kSigned, kOnePixel, 3,
                            kPlainFloat,    0};
  rejects(session.prepareConv2d(context, &window,
                                Tensor(QRT_I8, {2, 1, 1, 3}).abi(),
                                scales.abi(), nullptr, &layer),
          "group count");

  PackedMatrix matrix(random, 2, {{8, 3}});
  matrix.zeroPoints = matrix.permutation = {};
  desc.input = kFloat;
  auto multiply = [&](const qrt_layer *packed, const qrt_tensor *bias) {
    return session.packedLinear(context, packed, &desc, floats, nullptr, bias,
                                nullptr, output);
  };
  rejects(multiply(linear, nullptr), "packed_prepare");
  rejects(multiply(session.prepare(matrix), floats), "bias to be 2xf32");
  if (session.target.moe)
    rejects(session.target.moe(context, &linear, 1, nullptr, input, nullptr,
                               floats, output),
            "choices");

  // A rejected call leaves the context usable.
  queueEachCall(session, random);
  session.verify();
}

/// A context of the CPU runtime, or of the one under test, with a layer.
namespace {
struct Side : Caller {
  explicit Side(const Caller &other) : Caller(LayerCalls(other)) {
    context = other.context;
  }
  Side() : Caller(QRT_LAYER_CALLS_OF(qrt_cpu)) {
    own(qrt_cpu_context_create(nullptr, &context));
  }

  qrt_layer *prepareLayer() {
    qrt_linear_desc desc = {sizeof(desc), kSigned, 0, kPlainFloat, 0};
    qrt_layer *layer = nullptr;
    ok(prepareLinear(context, &desc, Tensor(QRT_I8, {2, 3}).abi(),
                     Tensor(QRT_F32, {2}, 1).abi(), nullptr, &layer));
    keep(layer);
    return layer;
  }
};
} // namespace

static void checkOtherRuntime(Random &random) {
  Session session;
  Side device(session), cpu;
  if (device.linear == cpu.linear)
    return;
  for (auto [own, other] : {std::pair{&device, &cpu}, {&cpu, &device}}) {
    qrt_layer *foreign = other->prepareLayer();
    auto refusesLayer = [own = own](qrt_status status) {
      own->fails(status, QRT_INVALID_ARGUMENT, "a layer from qrt_");
    };
    qrt_context *context = own->context;
    refusesLayer(own->linear(context, foreign, {}, {}, {}, {}));
    refusesLayer(own->conv2d(context, foreign, {}, {}, {}));
    refusesLayer(own->packedLinear(context, foreign, {}, {}, {}, {}, {}, {}));
    if (auto moe = own == &cpu ? qrt_cpu_moe : session.target.moe)
      refusesLayer(moe(context, &foreign, 1, {}, {}, {}, {}, {}));

    auto refusesContext = [other = other](qrt_status status) {
      other->fails(status, QRT_INVALID_ARGUMENT, "one of another runtime");
    };
    context = other->context;
    refusesContext(own->linear(context, own->prepareLayer(), {}, {}, {}, {}));
    refusesContext(own->prepareLinear(context, {}, {}, {}, {}, {}));
    refusesContext(own->arena(context, 1, {}));
    // Their owners free them later.
    own->destroyLayer(foreign);
    own->destroyContext(context);
  }
  queueEachCall(session, random);
  session.verify();
}

static void checkBadWeights(Random &) {
  Session session;
  if (!session.target.weightQuantize)
    return;
  const qrt_tensor *weight = session.put(Tensor(QRT_F32, {3, 2}));
  const qrt_tensor *codes = session.put(Tensor(QRT_I8, {3, 2}));
  const qrt_tensor *scales = session.put(Tensor(QRT_F32, {2}));
  auto call = [&](int32_t algorithm, int32_t groupSize, auto... tensors) {
    qrt_weight_quantize_desc desc = {sizeof(desc), algorithm, groupSize};
    return session.target.weightQuantize(session.context, &desc, tensors...);
  };
  session.fails(call(1, 0, weight, codes, scales), QRT_UNSUPPORTED,
                "algorithm 1 is unimplemented");
  session.fails(call(0, 64, weight, codes, scales), QRT_UNSUPPORTED,
                "group size 64 is unimplemented");
  session.fails(call(0, 0, codes, codes, scales), QRT_INVALID_ARGUMENT,
                "weight to hold f32, f16 or bf16");
  session.fails(call(0, 0, scales, codes, scales), QRT_INVALID_ARGUMENT,
                "weight to be ?x?xf32");
  session.fails(call(0, 0, weight, weight, scales), QRT_INVALID_ARGUMENT,
                "codes to be 3x2xi8");
  session.fails(call(0, 0, weight, codes, nullptr), QRT_INVALID_ARGUMENT,
                "expected scales");
}

/// Whether the cases make `count` vendor calls, of which the last then fails.
static bool failVendorCall(Random random, int64_t count) {
  std::string message;
  // A failure while the session ends has no call to report it.
  bool isTooLate = false;
  qrt_double_fail_call(count);
  try {
    Session session;
    queueEachCall(session, random);
    session.verify();
    isTooLate = !qrt_double_failure();
  } catch (const FailedCall &failure) {
    message = failure.what();
  }
  const char *failure = qrt_double_failure();
  std::string expected = failure && !isTooLate ? failure : "";
  qrt_double_fail_call(0);
  std::string call = "vendor call " + std::to_string(count);
  require(message.find(expected) != std::string::npos &&
              (failure || message.empty()),
          call + ": expected '" + expected + "', but got '" + message + "'");
  require(qrt_double_live_objects() == 0, call + ": its failure leaked");
  return failure;
}

static void checkFailures(Random &random) {
  int64_t count = 0;
  while (failVendorCall(random, count + 1))
    ++count;
  std::printf("     failed each of %ld vendor calls\n", long(count));
}

static bool hasDevice() {
  try {
    Session session;
    return true;
  } catch (const FailedCall &failure) {
    std::printf("SKIPPED: %s\n", failure.what());
    return false;
  }
}

int main(int argc, char **argv) {
  if (!hasDevice())
    return kSkipped;

  std::vector<Check> checks = resultChecks();
  checks.push_back({"bad-layers", 1, checkBadLayers});
  checks.push_back({"bad-weights", 1, checkBadWeights});
  checks.push_back({"other-runtime", 1, checkOtherRuntime});
  if (qrt_double_fail_call)
    checks.push_back({"failures", 1, checkFailures});
  return !runChecks(checks, {argv + 1, argv + argc});
}
