//===- CheckpointFixture.h - Checkpoints that tests write -------*- C++ -*-===//

#ifndef QGRAPH_TEST_UNIT_FORMATS_CHECKPOINTFIXTURE_H
#define QGRAPH_TEST_UNIT_FORMATS_CHECKPOINTFIXTURE_H

#include "Formats/Checkpoints/Checkpoint.h"

#include <gtest/gtest.h>
#include <map>

namespace mlir::qgraph {

struct TestTensor {
  qrt_dtype dtype = QRT_NONE;
  SmallVector<int64_t> shape;
  /// For QRT_I32, unsigned words too.
  std::vector<double> values;
};
using TestTensors = std::map<std::string, TestTensor>;
using Generator = function_ref<double(int64_t, int64_t)>;

TestTensor makeMatrix(qrt_dtype dtype, int64_t rows, int64_t columns,
                      Generator get);

/// Row-major.
std::vector<double> decode(const PackedMatrix &matrix);

/// A weight with arbitrary codes, and its tensors in each format.
struct TestLayer {
  int64_t rows = 40, columns = 64, groupSize = 32;
  int bits = 4;
  bool isPermuted = false, isSymmetric = false;
  int64_t seed = 0;

  int64_t getNumGroups() const { return (columns + groupSize - 1) / groupSize; }
  int64_t getGroup(int64_t column) const;
  int getCode(int64_t row, int64_t column) const;
  /// Never 0.
  int getZero(int64_t row, int64_t group) const;
  double getScale(int64_t row, int64_t group) const;
  std::vector<double> getValues() const;

  TestTensors asGptq(const std::string &name = "fc", int version = 2) const;
  TestTensors asAwq() const;
  TestTensors asPackQuantized(bool isLoose = false) const;
  TestTensors asIntQuantized() const;
  /// Has other scales and zero points.
  TestTensors asExl2() const;
  std::string getGptqConfig(StringRef more = R"("format": "gptq_v2")") const;
  std::string getCompressedConfig(StringRef strategy = "group") const;
};

class CheckpointFixture : public testing::Test {
protected:
  void SetUp() override;
  void TearDown() override;

  std::string getPath(StringRef name) const {
    return folder + "/" + name.str();
  }
  void writeText(StringRef name, StringRef text) const;
  void writeTensors(const TestTensors &tensors,
                    StringRef name = "model.safetensors") const;
  void writeModel(const TestTensors &tensors, StringRef config) const;

  /// "fc.weight" of the folder.
  llvm::Expected<PackedMatrix> read(int64_t rows = -1, int64_t columns = -1);
  /// Reads with the layer's shape.
  PackedMatrix expectValues(const TestLayer &layer);
  /// Each '@' stands for the folder.
  void expectError(llvm::Error error, StringRef part) const;

  std::string folder;
  Checkpoint checkpoint;
};

} // namespace mlir::qgraph

#endif // QGRAPH_TEST_UNIT_FORMATS_CHECKPOINTFIXTURE_H
