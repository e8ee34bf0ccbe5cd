//===- Table.cpp - A function between two 8-bit edges as a lookup ---------===//

#include "Analysis/Constants.h"
#include "Layers/Functions.h"
#include "Schemes/KernelBuilder.h"

namespace mlir::qgraph {

Value buildTable(OpBuilder &builder, const Layer &layer,
                 function_ref<float(float)> function) {
  std::optional<KernelInput> input = getStaticInput(layer.operands[0].get());
  qkernel::EncodingAttr output = getEncoding(getOnlyQuantize(layer.result));
  if (!input || !output || input->encoding.getBits() != 8 ||
      output.getBits() != 8)
    return nullptr;

  qkernel::EncodingAttr from = input->encoding;
  std::vector<int8_t> table(256);
  for (int64_t code = from.getMin(); code <= from.getMax(); ++code) {
    float x = Grid::get(from).decode(float(code));
    table[uint8_t(code)] = int8_t(Grid::get(output).quantize(function(x)));
  }
  Location loc = layer.anchor->getLoc();
  Value codes = qkernel::LookupOp::create(
      builder, loc, input->data.getType(), layer.name, input->data,
      createConstant(builder, loc, {256}, table, layer.name + ".table"),
      output);
  return decode(builder, layer, codes, output);
}

Value buildFunction(OpBuilder &builder, const Layer &layer) {
  if (!getStaticInput(layer.operands.front().get()))
    return nullptr;
  std::optional<UnaryFunction> function = UnaryFunction::get(layer);
  return function ? buildTable(builder, layer, *function) : nullptr;
}

} // namespace mlir::qgraph
