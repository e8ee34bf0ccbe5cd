//===- Experts.h - Random layers for qrt_cpu_moe ----------------*- C++ -*-===//

#ifndef QRT_TEST_EXPERTS_H
#define QRT_TEST_EXPERTS_H

#include "Harness.h"
#include "PackedReference.h"

namespace qrt::test {

class Experts {
public:
  Experts(qrt_encoding input, bool hasRowScales, int columns, int depth)
      : desc{sizeof(desc), input, hasRowScales, kPlainFloat}, columns(columns),
        depth(depth) {}

  /// `count` experts for floats, for static integers or for bytes with row
  /// scales, dense and packed ones mixed.
  Experts(Random &random, qrt_context *context, int count, int columns,
          int depth)
      : Experts(kFloat, false, columns, depth) {
    desc.has_row_scales = random.oneIn(3);
    if (desc.has_row_scales)
      desc.input = kSigned;
    else if (random.oneIn(2))
      desc.input = random.integerEncoding();
    if (random.oneIn(3))
      desc.epilogue.clamp_min = 0.01f;
    while (count-- > 0)
      add(random, context);
  }

  void add(Random &random, qrt_context *context) {
    bool canPack = desc.has_row_scales || desc.input.dtype == QRT_F32;
    canPack &&random.oneIn(2) ? addPacked(random, context)
                              : addDense(random, context);
  }

  void addDense(Random &random, qrt_context *context) {
    bool isFloat = desc.input.dtype == QRT_F32;
    Tensor weight = isFloat ? random.tensor(QRT_F32, {columns, depth})
                            : random.integerWeights({columns, depth});
    Tensor scales = isFloat ? Tensor() : random.scales({columns}, 0.01f);
    Tensor bias =
        random.tensor(random.oneIn(2) ? QRT_F32 : QRT_NONE, {columns});
    qrt_layer *layer = nullptr;
    EXPECT_EQ(qrt_cpu_linear_prepare(context, &desc, weight.abi(), scales.abi(),
                                     bias.abi(), &layer),
              QRT_OK);
    layers.emplace_back(layer, qrt_cpu_layer_destroy);
    isPacked.push_back(false);
  }

  void addPacked(Random &random, qrt_context *context) {
    std::vector<Group> table;
    for (int left = int(depth); left > 0; left -= table.back().size)
      table.push_back({random.between(1, 8), random.between(1, left)});
    layers.emplace_back(nullptr, qrt_cpu_layer_destroy);
    EXPECT_EQ(
        PackedMatrix(random, columns, table).prepare(context, layers.back()),
        QRT_OK);
    isPacked.push_back(true);
  }

  qrt_status runOne(qrt_context *context, size_t index, const Tensor &input,
                    const Tensor &scales, const Tensor &output) const {
    const qrt_layer *layer = layers[index].get();
    if (isPacked[index])
      return qrt_cpu_packed_linear(context, layer, &desc, input.abi(),
                                   scales.abi(), nullptr, nullptr,
                                   output.abi());
    return qrt_cpu_linear(context, layer, input.abi(), scales.abi(), nullptr,
                          output.abi());
  }

  qrt_status run(qrt_context *context, const Tensor &input,
                 const Tensor &scales, const Tensor &choices,
                 const qrt_tensor *output) const {
    std::vector<const qrt_layer *> list;
    for (const LayerPtr &layer : layers)
      list.push_back(layer.get());
    return qrt_cpu_moe(context, list.data(), list.size(), &desc, input.abi(),
                       scales.abi(), choices.abi(), output);
  }

  qrt_linear_desc desc;
  int64_t columns, depth;
  std::vector<LayerPtr> layers;

private:
  std::vector<bool> isPacked;
};

} // namespace qrt::test

#endif // QRT_TEST_EXPERTS_H
