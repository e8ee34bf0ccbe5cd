//===- Caller.cpp - Checks of any runtime, without GoogleTest -------------===//

#include "Caller.h"

#include <cstdio>
#include <sstream>

namespace qrt::test {

void require(bool condition, const std::string &what) {
  if (!condition)
    throw std::runtime_error(what);
}

bool isHalf(qrt_dtype dtype) { return dtype == QRT_F16 || dtype == QRT_BF16; }

qrt_dtype storageOf(qrt_dtype dtype) { return isHalf(dtype) ? QRT_U16 : dtype; }

size_t bytesOf(qrt_dtype dtype) {
  return dtype == QRT_I64                       ? 8
         : dtype == QRT_F32 || dtype == QRT_I32 ? 4
         : dtype == QRT_I8 || dtype == QRT_U8   ? 1
                                                : 2;
}

Tensor randomHalves(Random &random, qrt_dtype dtype, const Shape &shape) {
  Tensor bits(QRT_U16, shape);
  for (int64_t index = 0, size = bits.size(); index < size; ++index) {
    int magnitude = dtype == QRT_F16 ? random.between(0x2c00, 0x3bff)
                                     : random.between(0x3d80, 0x3f7f);
    bits.set(index, random.between(0, 1) << 15 | magnitude);
  }
  return bits;
}

Tensor widen(Typed tensor) {
  if (!isHalf(tensor.dtype))
    return tensor.bits;
  int digits = tensor.dtype == QRT_F16 ? 10 : 7;
  int bias = tensor.dtype == QRT_F16 ? 15 : 127;
  Tensor values(QRT_F32, tensor.bits.shape);
  for (int64_t index = 0, size = values.size(); index < size; ++index) {
    int bits = int(tensor.bits[index]);
    int exponent = (bits & 0x7fff) >> digits, fraction = bits % (1 << digits);
    double magnitude = std::ldexp(fraction + (exponent ? 1 << digits : 0),
                                  std::max(exponent, 1) - bias - digits);
    if (exponent == 2 * bias + 1)
      magnitude = fraction ? NAN : INFINITY;
    values.set(index, bits & 0x8000 ? -magnitude : magnitude);
  }
  return values;
}

void Caller::own(qrt_status status) {
  owner = {context, destroyContext};
  ok(status);
}

void Caller::ok(qrt_status status) const {
  if (status != QRT_OK)
    throw FailedCall(status, error(context));
}

void Caller::fails(qrt_status status, qrt_status expected,
                   const char *text) const {
  std::string message = error(context);
  require(status == expected && message.find(text) != std::string::npos,
          "expected '" + std::string(text) + "', but got status " +
              std::to_string(status) + " and '" + message + "'");
}

const qrt_layer *Caller::keep(qrt_layer *layer) {
  return layers.emplace_back(layer, destroyLayer).get();
}

const qrt_layer *Caller::prepare(const PackedMatrix &matrix) {
  qrt_packed_desc desc = {sizeof(desc)};
  qrt_tensor scales = *matrix.scales.abi();
  scales.dtype = matrix.scaleType;
  qrt_layer *layer = nullptr;
  ok(preparePacked(context, &desc, matrix.codes.abi(), matrix.groups.abi(),
                   &scales, matrix.zeroPoints.abi(), matrix.permutation.abi(),
                   &layer));
  return keep(layer);
}

void requireClose(const Tensor &actual, const Tensor &expected,
                  double tolerance) {
  for (int64_t index = 0, size = expected.size(); index < size; ++index) {
    double a = actual[index], e = expected[index];
    if ((std::isnan(a) && std::isnan(e)) ||
        (a == e && std::signbit(a) == std::signbit(e)) ||
        (tolerance > 0 && std::abs(a - e) <= tolerance))
      continue;
    std::ostringstream text;
    text.precision(9);
    text << "element " << index << " of [";
    for (int64_t extent : expected.shape)
      text << ' ' << extent;
    text << " ] is " << a << ", not " << e << " within " << tolerance;
    require(false, text.str());
  }
}

static bool runCheck(const Check &check, int seeds) {
  constexpr int kMostReports = 3;
  int failures = 0;
  for (int seed = 0; seed < seeds && failures < kMostReports; ++seed) {
    Random random(seed);
    try {
      check.run(random);
    } catch (const std::runtime_error &error) {
      std::printf("FAIL %s, seed %d: %s\n", check.name, seed, error.what());
      ++failures;
    }
  }
  if (failures == 0)
    std::printf("ok   %s (%d)\n", check.name, seeds);
  std::fflush(stdout);
  return failures == 0;
}

bool runChecks(const std::vector<Check> &checks,
               const std::vector<std::string> &arguments) {
  bool isQuick = false;
  std::string only;
  for (const std::string &argument : arguments)
    if (argument == "--quick")
      isQuick = true;
    else
      only = argument;

  int ran = 0, failed = 0;
  for (const Check &check : checks) {
    if ((isQuick && check.isLarge) || (!only.empty() && only != check.name))
      continue;
    ++ran;
    failed += !runCheck(check, isQuick ? (check.seeds + 5) / 6 : check.seeds);
  }
  std::printf("%d of %d checks passed\n", ran - failed, ran);
  return ran != 0 && failed == 0;
}

} // namespace qrt::test
