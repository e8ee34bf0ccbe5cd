//===- ExpandPacked.cpp - Packed matrices in upstream dialects ------------===//
//
// The codes stay packed in the IR, and generics decode them.
//
//===----------------------------------------------------------------------===//

#include "Analysis/Builders.h"
#include "Analysis/Constants.h"
#include "Analysis/Packed.h"
#include "Dialect/Common.h"
#include "Lowering/Reference/ExpandKernels.h"

namespace mlir::qgraph {

/// A tensor whose element is `body` of its position.
static Value generate(ImplicitLocOpBuilder &b, ArrayRef<OpFoldResult> sizes,
                      Type element, ElementBody body) {
  return createMap(b, sizes, element, {}, {}, [&](auto &b, ValueRange) {
    return body(b, createLoopIndices(b, sizes.size()));
  });
}

static Value toIndex(ImplicitLocOpBuilder &b, Value integer) {
  return arith::IndexCastOp::create(b, b.getIndexType(), integer);
}

namespace {
/// Emits reads of a packed matrix, by row and original column.
class Decoder {
public:
  Decoder(ImplicitLocOpBuilder &b, ReconstructOp op)
      : columns(findColumns(op).value_or(std::vector<PackedColumn>())), op(op) {
    std::vector<int32_t> fields;
    for (const PackedColumn &column : columns) {
      int64_t first =
          column.groupOffset * 8 + int64_t(column.index) * column.bits;
      fields.insert(fields.end(),
                    {int32_t(first / 8), int32_t((first + column.bits - 1) / 8),
                     int32_t(first % 8), column.bits, column.group});
    }
    places = createConstant(b, b.getLoc(), {int64_t(columns.size()), kFields},
                            fields, "places");
  }

  Value getGroup(ImplicitLocOpBuilder &b, Value column) const {
    return toIndex(b, read(b, column, kGroup));
  }

  /// code - zero point, as an i32.
  Value getCentered(ImplicitLocOpBuilder &b, Value row, Value column) {
    auto constant = [&](int x) {
      return arith::ConstantIntOp::create(b, x, 32);
    };
    auto readByte = [&](Value tensor, Value index) -> Value {
      return arith::ExtUIOp::create(
          b, b.getI32Type(),
          tensor::ExtractOp::create(b, tensor, ValueRange{row, index}));
    };
    Value low =
        readByte(op.getCodes(), toIndex(b, read(b, column, kFirstByte)));
    Value high =
        readByte(op.getCodes(), toIndex(b, read(b, column, kLastByte)));
    Value code = arith::OrIOp::create(
        b, low, arith::ShLIOp::create(b, high, constant(8)));
    code = arith::ShRUIOp::create(b, code, read(b, column, kShift));
    Value count = arith::ShLIOp::create(b, constant(1), read(b, column, kBits));
    code = arith::AndIOp::create(b, code,
                                 arith::SubIOp::create(b, count, constant(1)));
    return arith::SubIOp::create(
        b, code,
        op.getZeroPoints() ? readByte(op.getZeroPoints(), getGroup(b, column))
                           : arith::ShRUIOp::create(b, count, constant(1)));
  }

  Value getScale(ImplicitLocOpBuilder &b, Value row, Value group) {
    Value scale =
        tensor::ExtractOp::create(b, op.getScales(), ValueRange{row, group});
    return scale.getType().isF32()
               ? scale
               : arith::ExtFOp::create(b, b.getF32Type(), scale);
  }

  Value getElement(ImplicitLocOpBuilder &b, Value row, Value column) {
    Value code =
        arith::SIToFPOp::create(b, b.getF32Type(), getCentered(b, row, column));
    return arith::MulFOp::create(b, code,
                                 getScale(b, row, getGroup(b, column)));
  }

  std::vector<PackedColumn> columns;

private:
  enum Field { kFirstByte, kLastByte, kShift, kBits, kGroup, kFields };

  Value read(ImplicitLocOpBuilder &b, Value column, Field field) const {
    return tensor::ExtractOp::create(
        b, places,
        ValueRange{column, arith::ConstantIndexOp::create(b, field)});
  }

  ReconstructOp op;
  Value places;
};
} // namespace

Value expand(ImplicitLocOpBuilder &b, ReconstructOp op) {
  Decoder decoder(b, op);
  auto sizes = getAsIndexOpFoldResult(b.getContext(), getShape(op));
  return generate(b, sizes, b.getF32Type(), [&](auto &b, ValueRange at) {
    return decoder.getElement(b, at[0], at[1]);
  });
}

Value expand(ImplicitLocOpBuilder &b, qkernel::RowsOp op) {
  Decoder decoder(b, op.getTable().getDefiningOp<ReconstructOp>());
  auto sizes = getResultSizes(b, op);
  return generate(b, sizes, b.getF32Type(), [&](auto &b, ValueRange at) {
    Value row = tensor::ExtractOp::create(b, op.getIndices(), at.drop_back());
    return decoder.getElement(b, toIndex(b, row), at.back());
  });
}

/// Lays the groups side by side, each padded with zero weights to the longest.
Value sumByGroup(ImplicitLocOpBuilder &b, Value input, ReconstructOp weight,
                 Value start) {
  Decoder decoder(b, weight);
  ArrayRef<int32_t> groupSizes = weight.getGroupSizes();
  auto groups = int64_t(groupSizes.size());
  if (groups == 0)
    return start;
  int64_t longest = *llvm::max_element(groupSizes);
  std::vector<int32_t> members(groups * longest, -1);
  for (auto [number, column] : llvm::enumerate(decoder.columns))
    members[column.group * longest + column.index] = int32_t(number);
  Value table =
      createConstant(b, b.getLoc(), {groups, longest}, members, "members");
  auto readMember = [&](ImplicitLocOpBuilder &b, Value group, Value index,
                        function_ref<Value(Value)> read) {
    Value column =
        tensor::ExtractOp::create(b, table, ValueRange{group, index});
    Value first = arith::ConstantIntOp::create(b, 0, 32);
    Value value = read(toIndex(b, arith::MaxSIOp::create(b, column, first)));
    return arith::SelectOp::create(
        b, arith::CmpIOp::create(b, arith::CmpIPredicate::sge, column, first),
        value, arith::ConstantIntOp::create(b, value.getType(), 0));
  };

  // [G, ..., S] times [G, S, N] gives [G, ..., N].
  SmallVector<OpFoldResult> sizes = tensor::getMixedSizes(b, b.getLoc(), start);
  sizes.insert(sizes.begin(), b.getIndexAttr(groups));
  Type wide = b.getIntegerType(longest <= INT32_MAX / (128 * 255) ? 32 : 64);
  Value sums = createZeroFill(b, sizes, wide);
  sizes.back() = b.getIndexAttr(longest);
  Value rows = generate(b, sizes, b.getI8Type(), [&](auto &b, ValueRange at) {
    return readMember(b, at.front(), at.back(), [&](Value column) {
      SmallVector<Value> indices(at.drop_front());
      indices.back() = column;
      return tensor::ExtractOp::create(b, input, indices);
    });
  });
  auto codeSizes = getAsIndexOpFoldResult(
      b.getContext(), {groups, longest, getShape(weight)[0]});
  Value codes =
      generate(b, codeSizes, b.getI16Type(), [&](auto &b, ValueRange at) {
        return readMember(b, at[0], at[1], [&](Value column) {
          return arith::TruncIOp::create(b, b.getI16Type(),
                                         decoder.getCentered(b, at[2], column));
        });
      });
  auto n = unsigned(sizes.size() - 1), s = n + 1;
  AffineMap loops = b.getMultiDimIdentityMap(s + 1);
  sums = linalg::ContractOp::create(
             b, sums.getType(), ValueRange{rows, codes}, sums,
             b.getAffineMapArrayAttr({loops.dropResult(n),
                                      loops.getSubMap({0, s, n}),
                                      loops.dropResult(s)}))
             .getResult(0);

  AffineMap identity = b.getMultiDimIdentityMap(n + 1);
  SmallVector iterators(n + 1, utils::IteratorType::parallel);
  iterators.front() = utils::IteratorType::reduction;
  auto accumulate = [&](ImplicitLocOpBuilder &b, ValueRange x) -> Value {
    Value channel = linalg::IndexOp::create(b, n);
    Value scale = decoder.getScale(b, channel, linalg::IndexOp::create(b, 0));
    Value sum = arith::SIToFPOp::create(b, b.getF32Type(), x[0]);
    return arith::AddFOp::create(b, x[1], arith::MulFOp::create(b, sum, scale));
  };
  return createGeneric(b, sums, start, {identity, identity.dropResult(0)},
                       iterators, accumulate);
}

} // namespace mlir::qgraph
