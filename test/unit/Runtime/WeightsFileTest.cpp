//===- WeightsFileTest.cpp - The reader of weights files ------------------===//
//
// format-1.weights is what quant-compile wrote in version 1 of the format, for
// test/Compile/Inputs/small.mlir. Never regenerate it.
//
//===----------------------------------------------------------------------===//

#include "Deploy/WeightsFile.h"
#include "Deploy/Description.h"

#include <cstring>
#include <fstream>
#include <gtest/gtest.h>
#include <unistd.h>

using namespace qrt::deploy;

static constexpr const char *kFixture = QRT_TEST_INPUTS "/format-1.weights";

static std::vector<float> floatsOf(WeightsFile &file, int index, int count) {
  qrt_context context;
  const void *data = nullptr;
  if (file.hold(context, index, data) != QRT_OK)
    return {};
  const auto *values = static_cast<const float *>(data);
  return {values, values + count};
}

static std::string readFixture() {
  std::ifstream fixture(kFixture, std::ios::binary);
  return {std::istreambuf_iterator<char>(fixture), {}};
}

static std::string getScratchPath() {
  return testing::TempDir() + "weights" + std::to_string(getpid());
}

TEST(WeightsFile, ReadsVersion1) {
  qrt_context context;
  WeightsFile file;
  ASSERT_EQ(file.open(context, kFixture), QRT_OK) << context.error;
  // libxxhash's XXH64 gives this too.
  EXPECT_EQ(file.checksum(), 0x73b1f222435d4e0du);
  ASSERT_EQ(file.count(), 3);
  EXPECT_EQ(floatsOf(file, 0, 3), (std::vector<float>{100, 200, 300}));
  file.release(0);
  EXPECT_EQ(floatsOf(file, 1, 6), (std::vector<float>{1, 4, 2, 5, 3, 6}));
  EXPECT_EQ(floatsOf(file, 0, 3), (std::vector<float>{100, 200, 300}));
}

TEST(WeightsFile, NoticesAChangeAfterItWasVerified) {
  std::string path = getScratchPath(), good = readFixture();
  for (size_t size : {size_t(0), good.size()}) {
    std::ofstream(path, std::ios::binary) << good;
    qrt_context context;
    WeightsFile file;
    ASSERT_EQ(file.open(context, path.c_str()), QRT_OK);
    const void *held = nullptr, *late = nullptr;
    ASSERT_EQ(file.hold(context, 0, held), QRT_OK);

    std::ofstream(path, std::ios::binary) << std::string(size, 'x');
    EXPECT_EQ(static_cast<const float *>(held)[2], 300);
    EXPECT_EQ(file.hold(context, 1, late), kBadWeights);
    EXPECT_NE(std::strstr(context.error, "changed while"), nullptr);
  }
  unlink(path.c_str());
}

TEST(WeightsFile, ChecksTheTableBehindAValidChecksum) {
  constexpr size_t kEntry = sizeof(WeightsHeader);
  std::pair<size_t, uint32_t> changes[] = {
      {offsetof(WeightsHeader, count), UINT32_MAX},
      {kEntry + offsetof(WeightsEntry, offset), 129},
      {kEntry + offsetof(WeightsEntry, offset), 1 << 20},
      {kEntry + offsetof(WeightsEntry, size), UINT32_MAX}};
  std::string path = getScratchPath();
  for (auto [offset, value] : changes) {
    std::string bytes = readFixture();
    std::memcpy(&bytes[offset], &value, sizeof(value));
    size_t body = bytes.size() - sizeof(uint64_t);
    Checksum sum;
    sum.add(bytes.data(), body);
    uint64_t checksum = sum.finish();
    std::memcpy(&bytes[body], &checksum, sizeof(checksum));
    std::ofstream(path, std::ios::binary) << bytes;

    qrt_context context;
    EXPECT_EQ(WeightsFile().open(context, path.c_str()), kBadWeights);
    EXPECT_NE(std::strstr(context.error, "malformed"), nullptr) << offset;
  }
  unlink(path.c_str());
}
