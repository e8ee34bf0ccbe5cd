//===- SchemeTest.cpp - A registered scheme in searches and reports -------===//

#include "qgraph/Scheme.h"
#include "Fixture.h"
#include "Formats/Tensors/TensorFile.h"
#include "Support/OutputFile.h"
#include "qgraph/Passes.h"
#include "qgraph/Report.h"
#include "qgraph/Target.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/JSON.h"

#include <gtest/gtest.h>
#include <random>

using namespace mlir;
using namespace mlir::qgraph;

/// The first input is not used, but is so large that it takes all 8 bits.
static constexpr StringLiteral kOutlierModel = R"(
func.func @main(%x: tensor<8x3xf32>) -> tensor<8x2xf32> {
  %w = arith.constant dense<[[0.0, 0.0], [1.0, -0.3], [0.7, 1.0]]> : tensor<3x2xf32>
  %zero = arith.constant dense<0.0> : tensor<8x2xf32>
  %y = linalg.matmul ins(%x, %w : tensor<8x3xf32>, tensor<3x2xf32>)
       outs(%zero : tensor<8x2xf32>) -> tensor<8x2xf32>
  return %y : tensor<8x2xf32>
})";

namespace {
struct ListingTarget : Target {
  explicit ListingTarget(std::vector<std::string> schemes) {
    constraints.otherSchemes = std::move(schemes);
  }
  TargetConstraints getConstraints() const override { return constraints; }
  std::optional<std::string> whyRejected(Operation *) const override {
    return std::nullopt;
  }

  TargetConstraints constraints;
};

/// Has the quant type WIDE, which looks like A16W8 but claims to be faster.
struct RegisteredScheme : testing::Test {
  void SetUp() override {
    auto &schemes = getRegistry<SchemeRegistry>(&compiler.context);
    llvm::cantFail(
        schemes.add("WIDE", "linear", *schemes.lookup("A16W8", "linear")));
    SchemeTraits traits{/*time=*/1.5, /*weightBits=*/8};
    traits.narrower = {"W8A8"};
    llvm::cantFail(schemes.setTraits("WIDE", traits));

    ASSERT_FALSE(llvm::sys::fs::createTemporaryFile("samples", "npy", samples));
    remover.setFile(samples);
    writeSamples();
    options.calibration = samples.str();
    options.algorithms = {"equalize"};
    options.threads = 1;
    floats = compiler.parse(kOutlierModel);
    quantized = floats->clone();
  }

  void writeSamples() {
    constexpr int64_t kRows = 16 * 8;
    std::mt19937 random(1);
    std::vector<float> values(3 * kRows);
    for (auto [index, value] : llvm::enumerate(values))
      value = (float(random() % 2001) / 1000 - 1) * (index % 3 ? 1 : 100);
    HostTensor tensor{QRT_F32, {kRows, 3}, values.data(), nullptr};
    ArrayContents array{"x", tensor.dtype, tensor.shape,
                        [&](function_ref<void(StringRef)> consume) {
                          consume(getBytes(tensor));
                          return llvm::Error::success();
                        }};
    std::unique_ptr<OutputFile> file =
        llvm::cantFail(OutputFile::open(samples));
    llvm::cantFail(writeArrays(file->os(), TensorFormat::Npy, array));
    llvm::cantFail(file->commit());
  }

  bool quantizeFor(std::vector<std::string> schemes) {
    llvm::cantFail(
        getRegistry<TargetRegistry>(&compiler.context)
            .add("npu", std::make_unique<ListingTarget>(std::move(schemes))));
    options.target = "npu";
    return compiler.run(*quantized, createQuantize(options));
  }

  llvm::json::Object getReport() {
    FailureOr<Report> report =
        Report::compare(*quantized, *floats, {samples.str().str(), "", 1});
    if (failed(report))
      llvm::report_fatal_error(compiler.messages.c_str());
    std::string text;
    llvm::raw_string_ostream os(text);
    report->writeJson(os);
    return std::move(*llvm::cantFail(llvm::json::parse(text)).getAsObject());
  }

  testing::AssertionResult hasSaid(StringRef text) const {
    return testing::AssertionResult(StringRef(compiler.messages).contains(text))
           << compiler.messages;
  }

  Compiler compiler;
  SmallString<64> samples;
  llvm::FileRemover remover;
  QuantizeOptions options;
  OwningOpRef<ModuleOp> floats, quantized;
};
} // namespace

static const llvm::json::Object &getFirst(const llvm::json::Object &report,
                                          StringRef list) {
  return *report.getArray(list)->front().getAsObject();
}

TEST_F(RegisteredScheme, MustBeSpeltRightByATarget) {
  EXPECT_FALSE(quantizeFor({"wyde"}));
  EXPECT_TRUE(hasSaid("the target lists the unknown scheme 'wyde'"));
}

TEST_F(RegisteredScheme, RepairsALayerAndIsReported) {
  ASSERT_TRUE(quantizeFor({"wide"})) << compiler.messages;
  EXPECT_TRUE(hasSaid("linear_0 to WIDE"));
  llvm::json::Object report = getReport();
  EXPECT_EQ(report.getInteger("samples"), 16);
  EXPECT_EQ(getFirst(report, "layers").getString("scheme"), "WIDE");
  EXPECT_GT(getFirst(report, "outputs").getNumber("sqnr_db"), 40);
}

TEST(Schemes, AnAliasStandsForItsQuantType) {
  SchemeRegistry schemes;
  EXPECT_EQ(schemes.normalize(" a8w8"), "W8A8");
  Scheme linear = *schemes.lookup("A8W8", "linear");
  llvm::cantFail(schemes.add("NARROW", "linear", linear));
  llvm::cantFail(schemes.add("WIDE", "linear", linear));
  SchemeTraits narrow, wide;
  narrow.wider = {"Broad"};
  llvm::cantFail(schemes.setTraits("NARROW", narrow));

  wide.aliases = {"a8w8"};
  EXPECT_EQ(toString(schemes.setTraits("WIDE", wide)),
            "quant type 'WIDE' cannot have the alias 'A8W8'");
  wide.aliases = {"broad"};
  llvm::cantFail(schemes.setTraits("WIDE", wide));
  EXPECT_EQ(schemes.lookup("BROAD", "linear"),
            schemes.lookup("WIDE", "linear"));
  EXPECT_EQ(schemes.getWiderForms("NARROW"), SmallVector<StringRef>{"WIDE"});
}

TEST_F(RegisteredScheme, MeetsAnErrorBound) {
  options.minSqnr = 35;
  ASSERT_TRUE(quantizeFor({"WIDE", "FLOAT"})) << compiler.messages;
  EXPECT_TRUE(hasSaid("linear_0 to WIDE"));
}

TEST_F(RegisteredScheme, IsNotTakenUnlessTheTargetRunsIt) {
  ASSERT_TRUE(quantizeFor({"A16W8"})) << compiler.messages;
  EXPECT_TRUE(hasSaid("linear_0 to A16W8"));
}

TEST_F(RegisteredScheme, CannotHelpATargetWithNoOtherScheme) {
  EXPECT_FALSE(quantizeFor({}));
  EXPECT_TRUE(hasSaid("no mix of schemes"));
}

TEST_F(RegisteredScheme, IsSuggestedByTheReport) {
  options.repair = false;
  ASSERT_TRUE(quantizeFor({})) << compiler.messages;
  llvm::json::Object report = getReport();
  EXPECT_EQ(getFirst(report, "layers").getString("scheme"), "W8A8");
  EXPECT_TRUE(report.getString("recipe")->ends_with("scheme: WIDE\n"));
}

TEST_F(RegisteredScheme, AReportSaysWhatIsWrong) {
  EXPECT_TRUE(failed(Report::compare(*quantized, *floats, {"missing.npy"})));
  EXPECT_TRUE(hasSaid("missing.npy"));
  Compiler other;
  EXPECT_TRUE(failed(Report::compare(*quantized, *other.parse(kOutlierModel),
                                     {samples.str().str()})));
  EXPECT_TRUE(hasSaid("both modules in one context"));
}
