//===- WeightMapperTest.cpp - Prefixes, fused layers and experts ----------===//

#include "Formats/Checkpoints/WeightMapper.h"

#include "CheckpointFixture.h"

namespace mlir::qgraph {

using llvm::cantFail;
using Values = std::vector<double>;

namespace {
class WeightMapperTest : public CheckpointFixture {
protected:
  /// The values of all `arguments` that bind, one after the other.
  llvm::Expected<Values> bind(ArrayRef<TensorSignature> arguments) {
    checkpoint = cantFail(Checkpoint::open(folder));
    WeightMapper mapper(checkpoint, arguments);
    Values values;
    for (const TensorSignature &argument : arguments) {
      std::optional<WeightSource> source;
      if (llvm::Error error = mapper.find(argument).moveInto(source))
        return error;
      if (!source)
        continue;
      if (source->isPacked) {
        SmallVector<int64_t> shape = argument.shape;
        auto parts = source->readPacked(checkpoint, shape);
        if (!parts)
          return parts.takeError();
        for (const PackedMatrix &part : *parts)
          llvm::append_range(values, decode(part));
        continue;
      }
      llvm::Expected<HostTensor> tensor = source->readDense(argument.dtype);
      if (!tensor)
        return tensor.takeError();
      EXPECT_EQ(formatShape(tensor->shape), formatShape(argument.shape));
      for (int64_t i = 0; i < getNumElements(tensor->shape); ++i)
        values.push_back(getElement(*tensor, i));
    }
    return values;
  }

  void expectBound(ArrayRef<TensorSignature> arguments,
                   const Values &expected) {
    Values values;
    EXPECT_EQ(toString(bind(arguments).moveInto(values)), "");
    EXPECT_EQ(values, expected);
  }
};
} // namespace

static TestTensor makeColumn(const Values &values) {
  return {QRT_F32, {int64_t(values.size()), 1}, values};
}

static TensorSignature named(StringRef name, int64_t rows = 1,
                             int64_t columns = 1) {
  return {name.str(), QRT_F32, {rows, columns}};
}

TEST_F(WeightMapperTest, Prefixes) {
  writeTensors({{"model.norm.weight", makeColumn({1})},
                {"model.h.0.norm.weight", makeColumn({2})},
                {"fc.weight", makeColumn({3})},
                {"a.out.weight", makeColumn({4})},
                {"b.out.weight", makeColumn({5})}});
  expectBound({named("norm.weight"), named("transformer.h.0.norm.weight"),
               named("bert.fc.weight")},
              {1, 2, 3});
  expectBound({named("weight"), named("h.1.norm.weight"), named("head.weight"),
               named("c.out.weight")},
              {});
  expectBound({named("out.weight"), named("a.out.weight")}, {5, 4});
  expectError(bind(named("out.weight")).takeError(),
              "'out.weight' is ambiguous: it may be tensor 'a.out.weight' of");
  expectError(bind({named("a.fc.weight"), named("b.fc.weight")}).takeError(),
              "tensor 'fc.weight' of '@/model.safetensors' is ambiguous");
}

TEST_F(WeightMapperTest, FusedDenseLayers) {
  writeTensors({{"model.a.qkv_proj.weight", makeColumn({1, 2, 3, 4})},
                {"m.gate_proj.bias", {QRT_F16, {1}, {5}}},
                {"m.up_proj.bias", {QRT_F32, {1}, {6}}},
                {"n.gate_proj.weight", makeColumn({7})}});
  TensorSignature k = named("a.k_proj.weight"), v = named("a.v_proj.weight");
  expectBound({v, named("a.q_proj.weight", 2), k}, {4, 1, 2, 3});
  expectBound({k, v}, {});
  expectError(bind({named("a.q_proj.weight"), k, v}).takeError(),
              "expected shape [3, 1], but got [4, 1]");
  expectBound(TensorSignature{"m.gate_up_proj.bias", QRT_F32, {2}}, {5, 6});
  expectError(bind(named("n.gate_up_proj.weight", 2)).takeError(),
              "tensor 'n.up_proj.weight' is missing");
}

TEST_F(WeightMapperTest, FusedPackedLayers) {
  TestLayer gate{8, 64, 32, 4, /*isPermuted=*/true}, up = gate;
  writeModel(gate.asGptq("gate_up_proj"), gate.getGptqConfig());
  expectBound(
      {named("gate_proj.weight", 3, 64), named("up_proj.weight", 5, 64)},
      gate.getValues());

  up.isSymmetric = true;
  up.seed = 1;
  writeTensors(gate.asGptq("gate_proj"));
  writeTensors(up.asGptq("up_proj"), "up.safetensors");
  Values both = gate.getValues();
  llvm::append_range(both, up.getValues());
  expectBound(named("gate_up_proj.weight", 16, -1), both);
  expectError(bind(named("gate_up_proj.weight", 17, 64)).takeError(),
              "expected shape [17, 64], but got [16, 64]");
  up.isPermuted = false;
  writeTensors(up.asGptq("up_proj"), "up.safetensors");
  both = gate.getValues();
  llvm::append_range(both, up.getValues());
  expectBound(named("gate_up_proj.weight", 16, 64), both);
}

TEST_F(WeightMapperTest, Experts) {
  std::string prefix = "block_sparse_moe.experts.";
  TestLayer down;
  TestTensors tensors;
  Values downs;
  for (int expert : {0, 1}) {
    std::string name = prefix + std::to_string(expert);
    tensors[name + ".w1.weight"] = makeColumn({expert + 10.0});
    tensors[name + ".w3.weight"] = makeColumn({expert + 30.0});
    down.seed = expert;
    tensors.merge(down.asGptq(name + ".w2"));
    llvm::append_range(downs, down.getValues());
  }
  writeModel(tensors, down.getGptqConfig());
  expectBound(named("mlp.experts.1.up_proj.weight"), {31});
  expectBound(TensorSignature{"mlp.experts.gate_up_proj", QRT_F32, {2, 2, 1}},
              {10, 30, 11, 31});
  expectBound(TensorSignature{"mlp.experts.down_proj", QRT_F16, {2, 40, 64}},
              downs);
}

TEST_F(WeightMapperTest, AnIntegerArgumentTakesTheCodes) {
  TestLayer layer{1, 1, 1, 8};
  writeModel(layer.asIntQuantized(), layer.getCompressedConfig());
  expectBound(named("fc.weight"), layer.getValues());
  expectBound(TensorSignature{"fc.weight", QRT_I8, {1, 1}}, {-128});
}

} // namespace mlir::qgraph
