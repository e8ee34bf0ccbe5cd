//===- Services.cpp - Services for lowered models -------------------------===//

#include "CUDA/Context.h"
#include "Common/Buffer.h"
#include "Common/CallChecks.h"

#include <cinttypes>
#include <cstdio>
#include <cuda_runtime_api.h>

using namespace qrt;
using namespace qrt::cuda;

/// A kernel's parameters may take 4 KiB.
static constexpr int64_t kMaxParameters = 512;
static constexpr int kWarp = 32, kBlock = 128;
/// The kernels loop over what a grid of this many blocks leaves.
static constexpr int64_t kMaxBlocks = 1 << 20;

namespace {
struct Constant : Allocated {
  DeviceBuffer memory;
  Constant *next = nullptr;
};
} // namespace

struct qrt_cuda_program : Allocated {
  ~qrt_cuda_program() {
    while (Constant *constant = constants) {
      constants = constant->next;
      delete constant;
    }
    if (library)
      consumeError(cudaLibraryUnload(library));
  }

  int32_t device = 0;
  cudaLibrary_t library = nullptr;
  Buffer kernels;
  int64_t kernelCount = 0;
  const char *messages = nullptr;
  Constant *constants = nullptr;
};

static qrt_status checkProgram(const Context &context, const Checker &check,
                               const qrt_cuda_program *program) {
  QRT_TRY(check.present("a program", program));
  if (program->device == context.device)
    return QRT_OK;
  return check.reject("the program belongs to device %d, not %d",
                      program->device, context.device);
}

static qrt_status loadKernels(Context &context, qrt_cuda_program &program,
                              const char *ptx) {
  QRT_TRY(program.kernels.reserve(
      context, saturatingProduct({program.kernelCount, sizeof(cudaKernel_t)})));
  QRT_TRY(context.check(
      consumeError(cudaLibraryLoadData(&program.library, ptx, nullptr, nullptr,
                                       0, nullptr, nullptr, 0)),
      "load the model's kernels"));
  for (int64_t index = 0; index < program.kernelCount; ++index) {
    char name[32];
    std::snprintf(name, sizeof(name), "kernel_%" PRId64, index);
    QRT_TRY(context.check(consumeError(cudaLibraryGetKernel(
                              program.kernels.data<cudaKernel_t>() + index,
                              program.library, name)),
                          "find a kernel of the model"));
  }
  return QRT_OK;
}

qrt_status qrt_cuda_program_prepare(qrt_context *handle, const char *ptx,
                                    int64_t kernelCount, const char *messages,
                                    qrt_cuda_program **result) {
  auto body = [&](Context &context, const Checker &check) -> qrt_status {
    QRT_TRY(check.present("a place for the program", result));
    *result = nullptr;
    QRT_TRY(checkNotNegative(check, "size", kernelCount));
    QRT_TRY(context.checkNotCapturing());
    std::unique_ptr<qrt_cuda_program> program(new qrt_cuda_program);
    if (!program)
      return context.refuse(QRT_OUT_OF_MEMORY, "cannot allocate a program");
    program->device = context.device;
    program->kernelCount = kernelCount;
    program->messages = messages;
    if (kernelCount != 0) {
      QRT_TRY(check.present("the code", ptx));
      QRT_TRY(loadKernels(context, *program, ptx));
    }
    *result = program.release();
    return QRT_OK;
  };
  return runCall<Context>(handle, "program_prepare", body);
}

qrt_status qrt_cuda_program_upload(qrt_context *handle,
                                   qrt_cuda_program *program, void **data,
                                   int64_t bytes) {
  auto body = [&](Context &context, const Checker &check) -> qrt_status {
    QRT_TRY(checkProgram(context, check, program));
    QRT_TRY(check.present("the address of the data", data));
    QRT_TRY(checkNotNegative(check, "size", bytes));
    if (bytes != 0)
      QRT_TRY(check.present("the data", *data));
    QRT_TRY(context.checkNotCapturing());
    std::unique_ptr<Constant> constant(new Constant);
    if (!constant)
      return context.refuse(QRT_OUT_OF_MEMORY, "cannot allocate a constant");
    QRT_TRY(constant->memory.upload(context, *data, bytes));
    *data = constant->memory.data();
    constant->next = program->constants;
    program->constants = constant.release();
    return QRT_OK;
  };
  return runCall<Context>(handle, "program_upload", body);
}

void qrt_cuda_program_destroy(qrt_cuda_program *program) { delete program; }

qrt_status qrt_cuda_launch(qrt_context *handle, const qrt_cuda_program *program,
                           int64_t kernel, int64_t rows, int64_t lanes,
                           const int64_t *arguments, int64_t count) {
  auto body = [&](Context &context, const Checker &check) -> qrt_status {
    QRT_TRY(checkProgram(context, check, program));
    QRT_TRY(checkNotNegative(check, "size", rows));
    const void *fault = context.faultMessage();
    const void *parameters[kMaxParameters] = {&fault, &program->messages,
                                              &rows};
    constexpr int64_t kOwn = 3;
    if (kernel < 0 || kernel >= program->kernelCount ||
        (lanes != 1 && lanes != kWarp) || count < 0 ||
        count > kMaxParameters - kOwn || (count != 0 && !arguments))
      return check.reject("expected one of the program's kernels, 1 or %d "
                          "lanes, and at most %" PRId64 " arguments",
                          kWarp, kMaxParameters - kOwn);
    if (rows == 0 || context.skipsWork)
      return QRT_OK;
    for (int64_t index = 0; index < count; ++index)
      parameters[kOwn + index] = arguments + index;
    int64_t blocks = lanes == 1 ? (rows - 1) / kBlock + 1 : rows;
    return context.check(
        consumeError(cudaLaunchKernel(
            program->kernels.data<cudaKernel_t>()[kernel],
            dim3(std::min(blocks, kMaxBlocks)),
            dim3(lanes == 1 ? kBlock : kWarp), const_cast<void **>(parameters),
            0, cudaStream_t(context.stream))),
        "launch a kernel");
  };
  return runCall<Context>(handle, "launch", body);
}

static qrt_status queueCopy(Context &context, void *target, const void *source,
                            int64_t bytes, cudaMemcpyKind kind) {
  if (bytes == 0 || target == source || context.skipsWork)
    return QRT_OK;
  return context.check(
      consumeError(cudaMemcpyAsync(target, source, bytes, kind,
                                   cudaStream_t(context.stream))),
      "copy a tensor");
}

qrt_status qrt_cuda_set_output(qrt_context *handle, qrt_tensor *outputs,
                               int64_t index, const qrt_tensor *result) {
  auto body = [&](Context &context, const Checker &check) -> qrt_status {
    QRT_TRY(bindOutput(check, outputs, index, result));
    return queueCopy(context, outputs[index].data, result->data,
                     countBytes(*result), cudaMemcpyDeviceToDevice);
  };
  return runCall<Context>(handle, "run", body);
}

qrt_status qrt_cuda_copy(qrt_context *handle, void *target, const void *source,
                         int64_t bytes) {
  auto body = [&](Context &context, const Checker &check) -> qrt_status {
    QRT_TRY(checkNotNegative(check, "size", bytes));
    if (bytes != 0 && (!target || !source))
      return check.reject("expected a target and a source, but got null");
    QRT_TRY(context.checkNotCapturing());
    QRT_TRY(queueCopy(context, target, source, bytes, cudaMemcpyDefault));
    return context.wait();
  };
  return runCall<Context>(handle, "copy", body);
}
