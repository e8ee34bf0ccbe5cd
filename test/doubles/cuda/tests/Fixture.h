//===- Fixture.h - A fresh emulated machine for each test -------*- C++ -*-===//

#ifndef QRT_DOUBLES_TESTS_FIXTURE_H
#define QRT_DOUBLES_TESTS_FIXTURE_H

#include "Control.h"
#include "HostIntrinsics.h"

#include <gtest/gtest.h>

namespace qrt::emulator {

class Fixture : public testing::Test {
protected:
  void SetUp() override { install({}); }
  void TearDown() override { EXPECT_EQ(countResources(), 0u); }
};

/// Memory of the current device.
template <typename T>
class Array {
public:
  explicit Array(size_t count) : count(count) {
    void *memory = nullptr;
    EXPECT_EQ(cudaMalloc(&memory, count * sizeof(T)), cudaSuccess);
    data = static_cast<T *>(memory);
  }
  explicit Array(const std::vector<T> &values) : Array(values.size()) {
    cudaMemcpyAsync(data, values.data(), count * sizeof(T),
                    cudaMemcpyHostToDevice);
    cudaStreamSynchronize(nullptr);
  }
  Array(const Array &) = delete;
  ~Array() { cudaFree(data); }

  /// Waits for the default stream.
  std::vector<T> read() const {
    std::vector<T> values(count);
    EXPECT_EQ(cudaMemcpyAsync(values.data(), data, count * sizeof(T),
                              cudaMemcpyDeviceToHost),
              cudaSuccess);
    return values;
  }

  T *data;
  size_t count;
};

struct Placement {
  unsigned threads = 1;
  size_t sharedBytes = 0;
  bool overlaps = false;
  cudaStream_t stream = nullptr;
  dim3 blocks = 1;
  unsigned cluster = 1;
};

template <typename Parameter>
cudaError_t start(void (*kernel)(Parameter), const Placement &placement,
                  Parameter parameter) {
  cudaLaunchAttribute attributes[] = {
      {cudaLaunchAttributeProgrammaticStreamSerialization,
       {placement.overlaps}},
      {cudaLaunchAttributeClusterDimension, {}}};
  attributes[1].val.clusterDim = {placement.cluster, 1, 1};
  cudaLaunchConfig_t config = {
      placement.blocks, placement.threads, placement.sharedBytes,
      placement.stream, attributes,        2};
  void *parameters[] = {&parameter};
  return cudaLaunchKernelExC(&config, cuda::kernelHandle(kernel), parameters);
}

} // namespace qrt::emulator

#endif // QRT_DOUBLES_TESTS_FIXTURE_H
