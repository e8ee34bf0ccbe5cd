//===- ContextTest.cpp - Contexts and services ----------------------------===//

#include "CPU/Team.h"
#include "Common/CpuFeatures.h"
#include "Harness.h"

#include <climits>
#include <filesystem>
#include <fstream>
#include <sys/wait.h>
#include <unistd.h>

using namespace qrt::test;

TEST(Context, Options) {
  qrt_context *context;
  ASSERT_EQ(qrt_cpu_context_create(nullptr, &context), QRT_OK);
  EXPECT_GE(qrt_cpu_context_threads(context), 1);
  qrt_cpu_context_destroy(context);

  qrt_context_options options = {sizeof(options), 3, &context};
  ASSERT_EQ(qrt_cpu_context_create(&options, &context), QRT_OK);
  EXPECT_EQ(qrt_cpu_context_threads(context), 3);
  EXPECT_EQ(qrt_cpu_context_user_data(context), &context);
  qrt_cpu_context_destroy(context);

  qrt_status status;
  EXPECT_STREQ(qrt_cpu_context_error(createContext("", -1, &status).get()),
               "context: expected a thread count in [0, 1024], but got -1");
  EXPECT_EQ(status, QRT_INVALID_ARGUMENT);
}

TEST(Context, PrepareHookFollowsEachLayer) {
  auto context = createContext("", 1);
  float one = 1;
  qrt_tensor weight = {&one, QRT_F32, 2, {1, 1}};
  qrt_linear_desc desc = {};
  desc.size = sizeof(desc);
  desc.input.dtype = desc.epilogue.output.dtype = QRT_F32;
  auto prepare = [&](const qrt_tensor *given) {
    qrt_layer *layer = nullptr;
    qrt_status status = qrt_cpu_linear_prepare(context.get(), &desc, given,
                                               nullptr, nullptr, &layer);
    qrt_cpu_layer_destroy(layer);
    return status;
  };
  auto failSecondTime = [](void *count) -> qrt_status {
    return ++*static_cast<int *>(count) == 2 ? QRT_MODEL_ERROR : QRT_OK;
  };

  int count = 0;
  qrt_cpu_context_set_prepare_hook(context.get(), failSecondTime, &count);
  EXPECT_EQ(prepare(&weight), QRT_OK);
  EXPECT_EQ(prepare(nullptr), QRT_INVALID_ARGUMENT);
  EXPECT_EQ(prepare(&weight), QRT_MODEL_ERROR);
  qrt_cpu_context_set_prepare_hook(context.get(), nullptr, nullptr);
  EXPECT_EQ(prepare(&weight), QRT_OK);
  EXPECT_EQ(count, 2);
}

TEST(Context, DescribesInputsWithinTheCapacity) {
  const char *names[] = {"ids", "mask"};
  qrt_tensor declared[] = {{nullptr, QRT_I64, 1, {-1}},
                           {nullptr, QRT_F32, 1, {4}}};
  qrt_tensor inputs[] = {{nullptr, QRT_I64, 1, {7}}, declared[1]};
  auto describe = [&](std::string message, size_t capacity) {
    message.resize(capacity);
    qrt_cpu_describe_inputs(message.data(), capacity, inputs, declared, names,
                            2);
    return message.substr(0, message.find('\0'));
  };
  EXPECT_EQ(describe("bad 'mask'", 64), "bad 'mask' ('mask' is 4xf32)");
  EXPECT_EQ(describe("bad", 64), "bad ('ids' is 7xi64)");
  EXPECT_EQ(describe("bad", 8), "bad ('i");
}

#ifdef __x86_64__
TEST(Context, DetectsFeaturesLikeTheCompiler) {
#define EXPECT_AGREES(name)                                                    \
  EXPECT_EQ(!qrt::findMissingFeature(qrt::makeFeatureSet({name})),             \
            bool(__builtin_cpu_supports(name)))
  EXPECT_AGREES("avx2");
  EXPECT_AGREES("fma");
  EXPECT_AGREES("avx512vnni");
  EXPECT_AGREES("avx512bw");
  EXPECT_AGREES("avx512dq");
  EXPECT_AGREES("avx512vl");
#undef EXPECT_AGREES
}
#endif

TEST(Context, OmpNumThreadsIsTheDefault) {
  auto threads = [](int asked) {
    return qrt_cpu_context_threads(createContext("", asked).get());
  };
  unsetenv("OMP_NUM_THREADS");
  int usable = threads(0);
  for (auto [setting, expected] : {std::pair{"1", 1},
                                   {"5", 5},
                                   {" 3,2", 3},
                                   {"99999999999", 1024},
                                   {"", usable},
                                   {"0", usable},
                                   {"many", usable}}) {
    setenv("OMP_NUM_THREADS", setting, 1);
    EXPECT_EQ(threads(0), expected) << setting;
    EXPECT_EQ(threads(2), 2);
  }
  unsetenv("OMP_NUM_THREADS");
}

/// Whether each of three parts runs once, on a thread of its own.
static bool usesThreeThreads(qrt_context *context) {
  qrt_task note = [](void *threads, int64_t begin, int64_t) -> const char * {
    static_cast<pthread_t *>(threads)[begin] = pthread_self();
    return nullptr;
  };
  pthread_t threads[3] = {};
  return qrt_cpu_parallel_for(context, note, threads, 3, 1 << 20) == QRT_OK &&
         std::set<pthread_t>{{}, threads[0], threads[1], threads[2]}.size() ==
             4;
}

template <typename Body>
static bool holdsInChild(Body body) {
  pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(!body());
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

TEST(Context, KeepsItsThreadsAfterFork) {
  ContextPtr context = createContext("", 3);
  auto works = [&] {
    return usesThreeThreads(context.get()) &&
           usesThreeThreads(createContext("", 3).get());
  };
  auto destroys = [&] { return context.reset(), true; };
  ASSERT_TRUE(works());
  EXPECT_TRUE(holdsInChild([&] {
    return works() && holdsInChild([&] { return works() && destroys(); }) &&
           holdsInChild(destroys) && works() && destroys();
  }));
  EXPECT_TRUE(works());
}

TEST(Context, IsaNameIgnoresCase) {
  EXPECT_STREQ(qrt_cpu_context_isa(createContext("PorTable", 1).get()),
               "portable");
}

TEST(Context, UnknownIsaListsTheChoices) {
  qrt_status status;
  std::string message =
      qrt_cpu_context_error(createContext("mmx", 1, &status).get());
  EXPECT_EQ(status, QRT_INVALID_ARGUMENT);
  EXPECT_EQ(message.find("unknown instruction set 'mmx' in QRT_ISA"), 0u);
  EXPECT_NE(message.find("portable"), std::string::npos);
}

TEST(Context, CpuQuota) {
  std::string root = testing::TempDir() + "qrt-quota-XXXXXX";
  ASSERT_TRUE(mkdtemp(root.data()));
  auto write = [&](const std::string &name, const char *text) {
    std::filesystem::path path = root + "/" + name;
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path) << text;
  };
  auto quota = [&] {
    return qrt::cpu::readCpuQuota((root + "/self").c_str(), root.c_str());
  };
  EXPECT_EQ(quota(), INT_MAX);
  write("self", "0::/pod/job\n");
  write("pod/job/cpu.max", "max 100000\n");
  EXPECT_EQ(quota(), INT_MAX);
  write("pod/cpu.max", "250000 100000\n");
  EXPECT_EQ(quota(), 3);

  write("self", "5:memory:/job\n4:cpu,cpuacct:/job\n");
  write("cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  write("cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(quota(), INT_MAX);
  write("cpu,cpuacct/cpu.cfs_quota_us", "50000\n");
  EXPECT_EQ(quota(), 1);
  std::filesystem::remove_all(root);
}

TEST(Services, ParallelForVisitsEachItemOnce) {
  ContextPtr context = createContext("", 3);
  qrt_task visit = [](void *counts, int64_t begin,
                      int64_t end) -> const char * {
    for (int64_t item = begin; item < end; ++item)
      ++static_cast<int *>(counts)[item];
    return nullptr;
  };
  for (int64_t count : {0, 1, 2, 1000})
    for (int64_t cost : {int64_t(0), int64_t(100), INT64_MAX}) {
      std::vector<int> counts(count);
      EXPECT_EQ(qrt_cpu_parallel_for(context.get(), visit, counts.data(), count,
                                     cost),
                QRT_OK);
      EXPECT_EQ(counts, std::vector<int>(count, 1));
    }
}

TEST(Services, KeptThreadsRunEachPartOnce) {
  ContextPtr context = createContext("", 3);
  auto run = [](void *data) -> qrt_status {
    qrt_task count = [](void *counts, int64_t begin, int64_t) -> const char * {
      ++static_cast<int *>(counts)[begin];
      return nullptr;
    };
    std::vector<int> counts(3);
    for (int job = 1; job <= 500; ++job) {
      EXPECT_EQ(qrt_cpu_parallel_for(static_cast<qrt_context *>(data), count,
                                     counts.data(), 3, 1 << 20),
                QRT_OK);
      EXPECT_EQ(counts, std::vector<int>(3, job));
    }
    return QRT_MODEL_ERROR;
  };
  // The first run shows that there are enough jobs to keep a region open.
  for (int round = 0; round < 4; ++round)
    EXPECT_EQ(qrt_cpu_keep_threads(context.get(), run, context.get()),
              QRT_MODEL_ERROR);
  EXPECT_TRUE(usesThreeThreads(context.get()));
  EXPECT_EQ(qrt_cpu_keep_threads(context.get(), nullptr, nullptr),
            QRT_INVALID_ARGUMENT);
}

TEST(Services, TaskMessageBecomesModelError) {
  ContextPtr context = createContext("", 3);
  qrt_task failLast = [](void *, int64_t, int64_t end) {
    return end == 9 ? "100% wrong" : nullptr;
  };
  EXPECT_EQ(qrt_cpu_parallel_for(context.get(), failLast, nullptr, 9, 1 << 20),
            QRT_MODEL_ERROR);
  EXPECT_STREQ(qrt_cpu_context_error(context.get()), "100% wrong");
}

TEST(Services, Arena) {
  ContextPtr context = createContext("", 1);
  void *base = nullptr;
  for (int64_t bytes : {0, 1000, 10}) {
    ASSERT_EQ(qrt_cpu_arena(context.get(), bytes, &base), QRT_OK);
    EXPECT_TRUE(base && reinterpret_cast<uintptr_t>(base) % 64 == 0);
  }
  EXPECT_EQ(qrt_cpu_arena(context.get(), -1, &base), QRT_INVALID_ARGUMENT);
  EXPECT_EQ(qrt_cpu_arena(context.get(), INT64_MAX, &base), QRT_OUT_OF_MEMORY);
  EXPECT_EQ(qrt_cpu_arena(context.get(), 10, &base), QRT_OK);
}

TEST(Services, CheckInput) {
  ContextPtr context = createContext("", 1);
  Tensor good(QRT_I8, {5, 3}), bad(QRT_U8, {5, 3});
  qrt_tensor inputs[] = {*good.abi(), *bad.abi()},
             expected = {nullptr, QRT_I8, 2, {-1, 3}};
  EXPECT_EQ(qrt_cpu_check_input(context.get(), inputs, 0, &expected), QRT_OK);
  EXPECT_EQ(qrt_cpu_check_input(context.get(), inputs, 1, &expected),
            QRT_INVALID_ARGUMENT);
  EXPECT_STREQ(qrt_cpu_context_error(context.get()),
               "run: expected input 1 to be ?x3xi8, but got 5x3xui8");
}

TEST(Services, SetOutput) {
  ContextPtr context = createContext("", 1);
  Tensor result(QRT_F32, {2}, {1, 2}), given(QRT_F32, {2}),
      tooLong(QRT_F32, {3});
  qrt_tensor outputs[] = {{}, *given.abi(), *tooLong.abi()};
  EXPECT_EQ(qrt_cpu_set_output(context.get(), outputs, 0, result.abi()),
            QRT_OK);
  EXPECT_EQ(outputs[0].data, result.abi()->data);
  EXPECT_EQ(outputs[0].shape[0], 2);
  EXPECT_EQ(qrt_cpu_set_output(context.get(), outputs, 1, result.abi()),
            QRT_OK);
  EXPECT_TRUE(matches(given, result));
  EXPECT_EQ(qrt_cpu_set_output(context.get(), outputs, 2, result.abi()),
            QRT_INVALID_ARGUMENT);
  EXPECT_STREQ(qrt_cpu_context_error(context.get()),
               "run: expected output 2 to be 2xf32, but got 3xf32");

  qrt_tensor copies[2] = {};
  for (int64_t index : {1, 0})
    EXPECT_EQ(qrt_cpu_copy_output(context.get(), copies, index, result.abi()),
              QRT_OK);
  EXPECT_NE(copies[1].data, result.abi()->data);
  EXPECT_NE(copies[1].data, copies[0].data);
  EXPECT_EQ(static_cast<const float *>(copies[1].data)[1], 2);
}

// Lowered models rely on this to skip their calls after a failure.
template <typename... Arguments>
static void expectRefusal(qrt_status (*call)(qrt_context *, Arguments...)) {
  EXPECT_EQ(call(nullptr, Arguments()...), QRT_INVALID_ARGUMENT);
}

TEST(NullContext, IsRefusedByEveryCall) {
  expectRefusal(qrt_cpu_arena);
  expectRefusal(qrt_cpu_avg_pool2d);
  expectRefusal(qrt_cpu_check_input);
  expectRefusal(qrt_cpu_conv2d);
  expectRefusal(qrt_cpu_conv2d_prepare);
  expectRefusal(qrt_cpu_copy_output);
  expectRefusal(qrt_cpu_dequantize);
  expectRefusal(qrt_cpu_fail);
  expectRefusal(qrt_cpu_linear);
  expectRefusal(qrt_cpu_linear_prepare);
  expectRefusal(qrt_cpu_matmul);
  expectRefusal(qrt_cpu_max_pool2d);
  expectRefusal(qrt_cpu_parallel_for);
  expectRefusal(qrt_cpu_quantize);
  expectRefusal(qrt_cpu_quantize_rows);
  expectRefusal(qrt_cpu_set_output);
}
