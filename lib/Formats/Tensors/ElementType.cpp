//===- ElementType.cpp - Element types of tensor files --------------------===//

#include "Formats/Tensors/ElementType.h"

#include "Runtime/Common/Floats.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MathExtras.h"

#include <cmath>

namespace mlir::qgraph {

using Kind = ElementType::Kind;
namespace endian = llvm::support::endian;

namespace {
struct KnownType {
  Kind kind;
  int64_t size;
  const char *name;
  qrt_dtype dtype;
};
} // namespace

static constexpr KnownType kKnownTypes[] = {
    {Kind::Float, 4, "f32", QRT_F32},     {Kind::Float, 8, "f64", QRT_F64},
    {Kind::Float, 2, "f16", QRT_F16},     {Kind::BFloat, 2, "bf16", QRT_BF16},
    {Kind::Signed, 1, "i8", QRT_I8},      {Kind::Signed, 2, "i16", QRT_I16},
    {Kind::Signed, 4, "i32", QRT_I32},    {Kind::Signed, 8, "i64", QRT_I64},
    {Kind::Unsigned, 1, "ui8", QRT_U8},   {Kind::Unsigned, 2, "ui16", QRT_U16},
    {Kind::Unsigned, 4, "ui32", QRT_U32}, {Kind::Unsigned, 8, "ui64", QRT_U64},
    {Kind::Bool, 1, "i1", QRT_BOOL}};

ElementType ElementType::get(qrt_dtype dtype) {
  for (const KnownType &known : kKnownTypes)
    if (known.dtype == dtype)
      return {known.kind, known.size};
  return {};
}

static KnownType findKnownType(ElementType type) {
  for (const KnownType &known : kKnownTypes)
    if (known.kind == type.kind && known.size == type.size)
      return known;
  return {type.kind, type.size, "none", QRT_NONE};
}

qrt_dtype ElementType::getDtype() const { return findKnownType(*this).dtype; }

StringRef ElementType::getName() const { return findKnownType(*this).name; }

static uint64_t loadBits(ElementType type, const char *element) {
  switch (type.size) {
  case 1:
    return endian::read<uint8_t>(element, type.order);
  case 2:
    return endian::read16(element, type.order);
  case 4:
    return endian::read32(element, type.order);
  default:
    return endian::read64(element, type.order);
  }
}

static void storeBits(ElementType type, char *element, uint64_t bits) {
  switch (type.size) {
  case 1:
    return endian::write<uint8_t>(element, bits, type.order);
  case 2:
    return endian::write16(element, bits, type.order);
  case 4:
    return endian::write32(element, bits, type.order);
  default:
    return endian::write64(element, bits, type.order);
  }
}

double ElementType::load(const char *element) const {
  uint64_t bits = loadBits(*this, element);
  if (kind == Kind::Signed)
    return llvm::SignExtend64(bits, size * 8);
  if (!isFloat())
    return bits;
  if (kind == Kind::BFloat)
    return qrt::floatOfBFloat(bits);
  if (size == 2)
    return qrt::floatOfHalf(bits);
  return size == 4 ? llvm::bit_cast<float>(static_cast<uint32_t>(bits))
                   : llvm::bit_cast<double>(bits);
}

/// Rounds to nearest, ties to even.
static uint64_t encodeFloat(ElementType type, double value) {
  if (type.size == 8)
    return llvm::bit_cast<uint64_t>(value);
  if (type.size == 4)
    return llvm::bit_cast<uint32_t>(static_cast<float>(value));
  return type.kind == Kind::BFloat ? qrt::bfloatOfDouble(value)
                                   : qrt::halfOfDouble(value);
}

static llvm::Error makeRangeError(const Twine &value, int64_t index,
                                  ElementType to) {
  return llvm::createStringError("element " + Twine(index) + " is " + value +
                                 ", which does not fit in " + to.getName());
}

static llvm::Error convertFloats(ElementType from, const char *input,
                                 ElementType to, char *output, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    double value = from.load(input + i * from.size);
    if (std::isnan(value))
      return llvm::createStringError("element " + Twine(i) + " is NaN");
    if (input == output)
      continue;
    char *element = output + i * to.size;
    storeBits(to, element, encodeFloat(to, value));
    if (std::isinf(to.load(element)) && !std::isinf(value))
      return makeRangeError(llvm::formatv("{0:e}", value), i, to);
  }
  return llvm::Error::success();
}

static llvm::Error convertIntegers(ElementType from, const char *input,
                                   ElementType to, char *output,
                                   int64_t count) {
  bool isSigned = to.kind == Kind::Signed;
  int64_t min = isSigned ? llvm::minIntN(to.size * 8) : 0;
  uint64_t max =
      to.kind == Kind::Bool ? 1 : llvm::maxUIntN(to.size * 8 - isSigned);
  for (int64_t i = 0; i < count; ++i) {
    uint64_t bits = loadBits(from, input + i * from.size);
    int64_t value = llvm::SignExtend64(bits, from.size * 8);
    bool isNegative = from.kind == Kind::Signed && value < 0;
    if (isNegative ? value < min : bits > max)
      return makeRangeError(isNegative ? Twine(value) : Twine(bits), i, to);
    storeBits(to, output + i * to.size, isNegative ? value : bits);
  }
  return llvm::Error::success();
}

/// Has no early exit, so that it vectorizes.
static bool holdsNan(const char *floats, int64_t count) {
  int found = 0;
  for (int64_t i = 0; i < count; ++i)
    found |= std::isnan(llvm::bit_cast<float>(
        endian::read32(floats + i * sizeof(float), llvm::endianness::native)));
  return found;
}

llvm::Error convertElements(ElementType from, const char *input, ElementType to,
                            char *output, int64_t count) {
  if (from.isFloat() != to.isFloat())
    return llvm::createStringError("expected " + to.getName() +
                                   " elements, but got " + from.getName());
  if (input == output && from == ElementType::get(QRT_F32) &&
      !holdsNan(input, count))
    return llvm::Error::success();
  if (input == output && !from.isFloat() && from.kind != Kind::Bool)
    return llvm::Error::success();
  return from.isFloat() ? convertFloats(from, input, to, output, count)
                        : convertIntegers(from, input, to, output, count);
}

} // namespace mlir::qgraph
