//===- SamplesTest.cpp - Streaming samples from files ---------------------===//

#include "Formats/Tensors/Samples.h"

#include "Formats/Tensors/TensorFile.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/raw_ostream.h"

#include <gtest/gtest.h>
#include <sys/resource.h>

using namespace mlir;
using namespace mlir::qgraph;
using llvm::cantFail;

/// An f32 array whose every element is the index of its row.
static ArrayContents makeRows(StringRef name, int64_t rows, int64_t columns) {
  return {name.str(),
          QRT_F32,
          {rows, columns},
          [=](function_ref<void(StringRef)> consume) {
            std::vector<float> values;
            for (int64_t row = 0; row < rows; ++row) {
              values.assign(columns, row);
              consume({reinterpret_cast<const char *>(values.data()),
                       columns * sizeof(float)});
            }
            return llvm::Error::success();
          }};
}

static long getPeakKilobytes() {
  rusage usage = {};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss;
}

namespace {
class SamplesTest : public testing::TestWithParam<TensorFormat> {
protected:
  void SetUp() override {
    ASSERT_FALSE(llvm::sys::fs::createTemporaryFile("samples", "bin", path));
  }
  void TearDown() override { EXPECT_FALSE(llvm::sys::fs::remove(path)); }

  void write(function_ref<void(raw_ostream &)> fill) {
    // Some file systems flush a file that is truncated, which is slow.
    ASSERT_FALSE(llvm::sys::fs::remove(path));
    std::error_code code;
    llvm::raw_fd_ostream os(path, code);
    ASSERT_FALSE(code);
    fill(os);
  }

  void writeTensors(ArrayRef<ArrayContents> arrays) {
    write([&](raw_ostream &os) {
      cantFail(writeArrays(os, GetParam(), arrays));
    });
  }

  std::unique_ptr<SampleReader> open(ArrayRef<TensorSignature> arguments,
                                     bool splitDynamicBatch = false) {
    return cantFail(SampleReader::open(path, arguments, splitDynamicBatch));
  }

  /// Reads all samples of a file of `bytes`; returns the error message or "".
  std::string readAll(StringRef bytes) {
    write([&](raw_ostream &os) { os << bytes; });
    auto reader =
        SampleReader::open(path, TensorSignature{"x", QRT_F32, {1, -1}});
    if (!reader)
      return toString(reader.takeError());
    for (size_t i = 0; i < (*reader)->size(); ++i)
      if (llvm::Error error = (*reader)->read(i).takeError())
        return toString(std::move(error));
    return "";
  }

  static std::string encodeSmallFile() {
    std::string bytes;
    llvm::raw_string_ostream os(bytes);
    cantFail(writeArrays(os, GetParam(), makeRows("x", 3, 2)));
    return bytes;
  }

  SmallString<128> path;
};
} // namespace

TEST_P(SamplesTest, ReadsInAnyOrder) {
  writeTensors(makeRows("x", 6, 3));
  auto reader = open(TensorSignature{"x", QRT_F32, {2, 3}});
  ASSERT_EQ(reader->size(), 3u);
  for (size_t index : {2, 0, 1, 1}) {
    Sample sample = cantFail(reader->read(index));
    EXPECT_EQ(formatShape(sample.tensors[0].shape), "[2, 3]");
    EXPECT_EQ(getElement(sample.tensors[0], 5), 2 * index + 1);
  }
  EXPECT_TRUE(llvm::errorToBool(reader->read(3).takeError()));
}

TEST_P(SamplesTest, SplitsDynamicBatchOnRequest) {
  writeTensors(makeRows("x", 5, 3));
  TensorSignature argument{"x", QRT_F32, {-1, 3}};
  EXPECT_EQ(open(argument)->size(), 1u);
  auto reader = open(argument, /*splitDynamicBatch=*/true);
  ASSERT_EQ(reader->size(), 5u);
  EXPECT_EQ(formatShape(cantFail(reader->read(4)).tensors[0].shape), "[1, 3]");
}

TEST_P(SamplesTest, KeepsUnequalDynamicBatchesWhole) {
  if (GetParam() == TensorFormat::Npy)
    return;
  writeTensors({makeRows("a", 5, 3), makeRows("b", 4, 3)});
  auto reader = open({{"a", QRT_F32, {-1, 3}}, {"b", QRT_F32, {-1, 3}}},
                     /*splitDynamicBatch=*/true);
  EXPECT_EQ(reader->size(), 1u);
}

TEST_P(SamplesTest, SharesZerosForOverwrittenArguments) {
  writeTensors(makeRows("x", 2, 3));
  long before = getPeakKilobytes();
  auto reader = open(
      {{"cache", QRT_F32, {1 << 14, 1 << 12}, true}, {"x", QRT_F32, {1, 3}}});
  ASSERT_EQ(reader->size(), 2u);
  Sample first = cantFail(reader->read(0)), second = cantFail(reader->read(1));
  EXPECT_EQ(getElement(second.tensors[1], 0), 1);
  EXPECT_EQ(formatShape(second.tensors[0].shape), "[16384, 4096]");
  EXPECT_EQ(getElement(second.tensors[0], (1 << 26) - 1), 0);
  EXPECT_EQ(copyTensor(first.tensors[0]).data, second.tensors[0].data);
  EXPECT_LT(getPeakKilobytes() - before, 64 << 10);
}

TEST_P(SamplesTest, LeavesOutOnlyWhatCanBeZeros) {
  if (GetParam() == TensorFormat::Npy)
    return;
  writeTensors({makeRows("x", 1, 3), makeRows("k", 4, 2), makeRows("y", 1, 5)});
  auto readLast = [&](const TensorSignature &last) -> std::string {
    auto reader = SampleReader::open(
        path, {{"x", QRT_F32, {1, 3}}, {"k", QRT_F32, {4, 2}, true}, last});
    if (!reader)
      return toString(reader.takeError());
    Sample sample = cantFail((*reader)->read(0));
    EXPECT_EQ(getElement(sample.tensors[1], 7), 3);
    return sample.tensors[2].isZeros ? "zeros" : "read";
  };
  EXPECT_EQ(readLast({"v", QRT_F32, {4, 2}, true}), "zeros");
  EXPECT_EQ(readLast({"y", QRT_F32, {1, 5}, true}), "read");
  auto fails = [&](const TensorSignature &last, StringRef message) {
    return StringRef(readLast(last)).contains(message);
  };
  EXPECT_TRUE(fails({"v", QRT_F32, {4, 2}, false}, "takes 3 arguments"));
  EXPECT_TRUE(fails({"v", QRT_F32, {-1, 2}, true}, "takes 3 arguments"));
  EXPECT_TRUE(fails({"v", QRT_F32, {1, 5}, true}, "array 'y' has its shape"));
}

TEST_P(SamplesTest, HoldsOneSampleAtATime) {
#if LLVM_ADDRESS_SANITIZER_BUILD
  GTEST_SKIP() << "AddressSanitizer holds on to freed memory";
#endif
  constexpr int64_t kRows = 1024, kColumns = 16384; // 64 MiB.
  writeTensors(makeRows("x", kRows, kColumns));
  long before = getPeakKilobytes();
  auto reader = open(TensorSignature{"x", QRT_F32, {kColumns}});
  for (int64_t row = 0; row < kRows; ++row)
    ASSERT_EQ(getElement(cantFail(reader->read(row)).tensors[0], 0), row);
  EXPECT_LT(getPeakKilobytes() - before, 8 << 10);
}

TEST_P(SamplesTest, RefusesEveryTruncation) {
  std::string bytes = encodeSmallFile();
  ASSERT_EQ(readAll(bytes), "");
  for (size_t size = 0; size < bytes.size(); ++size)
    EXPECT_TRUE(StringRef(readAll(bytes.substr(0, size))).contains(path))
        << size;
}

TEST_P(SamplesTest, SurvivesEveryDamagedByte) {
  const std::string original = encodeSmallFile();
  for (size_t position = 0; position < original.size(); ++position) {
    for (char value : {'\0', '\x08', '9', '-', '[', '\x7f', '\xff'}) {
      std::string bytes = original;
      bytes[position] = value;
      std::string message = readAll(bytes);
      EXPECT_TRUE(message.empty() || StringRef(message).contains(path))
          << message;
    }
  }
}

static std::string
getFormatName(const testing::TestParamInfo<TensorFormat> &info) {
  const char *names[] = {"Npy", "Npz", "Safetensors"};
  return names[static_cast<int>(info.param)];
}

INSTANTIATE_TEST_SUITE_P(Formats, SamplesTest,
                         testing::Values(TensorFormat::Npy, TensorFormat::Npz,
                                         TensorFormat::Safetensors),
                         getFormatName);
