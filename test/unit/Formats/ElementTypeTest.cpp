//===- ElementTypeTest.cpp - Conversion of elements -----------------------===//

#include "Formats/Tensors/ElementType.h"

#include "llvm/ADT/APFloat.h"

#include <gtest/gtest.h>

#include <cmath>

using namespace mlir;
using namespace mlir::qgraph;

/// Converts one element, and returns the error message or "".
template <typename From, typename To>
static std::string convert(ElementType from, From input, qrt_dtype to,
                           To &output) {
  return toString(convertElements(from, reinterpret_cast<const char *>(&input),
                                  ElementType::get(to),
                                  reinterpret_cast<char *>(&output), 1));
}

TEST(ElementType, DecodesEveryHalf) {
  for (uint32_t i = 0; i <= UINT16_MAX; ++i) {
    uint16_t bits = i;
    double expected =
        APFloat(APFloat::IEEEhalf(), APInt(16, bits)).convertToDouble();
    double actual =
        ElementType::get(QRT_F16).load(reinterpret_cast<const char *>(&bits));
    if (std::isnan(expected))
      ASSERT_TRUE(std::isnan(actual)) << i;
    else
      ASSERT_EQ(llvm::bit_cast<uint64_t>(actual),
                llvm::bit_cast<uint64_t>(expected))
          << i;
  }
}

TEST(ElementType, RoundsToNearestEven) {
  uint16_t bits = 0;
  EXPECT_EQ(convert(ElementType::get(QRT_F32), 257.0f, QRT_BF16, bits), "");
  EXPECT_EQ(bits, 0x4380); // 256
  EXPECT_EQ(convert(ElementType::get(QRT_F32), 259.0f, QRT_BF16, bits), "");
  EXPECT_EQ(bits, 0x4382); // 260
}

TEST(ElementType, KeepsInfinityButRefusesOverflow) {
  ElementType f64 = ElementType::get(QRT_F64);
  float value = 0;
  EXPECT_EQ(convert(f64, -HUGE_VAL, QRT_F32, value), "");
  EXPECT_EQ(value, -HUGE_VALF);
  EXPECT_NE(convert(f64, 1e39, QRT_F32, value), "");
  EXPECT_EQ(convert(f64, std::nan(""), QRT_F32, value), "element 0 is NaN");
}

TEST(ElementType, ChecksIntegerRanges) {
  ElementType i64 = ElementType::get(QRT_I64);
  int8_t narrow = 0;
  EXPECT_EQ(convert(i64, int64_t{-128}, QRT_I8, narrow), "");
  EXPECT_EQ(narrow, -128);
  EXPECT_EQ(convert(i64, int64_t{-129}, QRT_I8, narrow),
            "element 0 is -129, which does not fit in i8");
  EXPECT_NE(convert(i64, int64_t{128}, QRT_I8, narrow), "");
  EXPECT_NE(convert(i64, int64_t{-1}, QRT_U8, narrow), "");
  EXPECT_NE(convert(i64, int64_t{2}, QRT_BOOL, narrow), "");

  ElementType u64{ElementType::Kind::Unsigned, 8};
  int64_t wide = 0;
  EXPECT_EQ(convert(u64, uint64_t{INT64_MAX}, QRT_I64, wide), "");
  EXPECT_EQ(wide, INT64_MAX);
  EXPECT_NE(convert(u64, uint64_t{INT64_MAX} + 1, QRT_I64, wide), "");
}
