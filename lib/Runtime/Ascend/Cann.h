//===- Cann.h - The part of CANN's C API that the runtime calls -*- C++ -*-===//
//
// Restated from acl/acl_rt.h, aclnn/acl_meta.h and aclnnop/, so that building
// needs no SDK.
//
//===----------------------------------------------------------------------===//

#ifndef QRT_ASCEND_CANN_H
#define QRT_ASCEND_CANN_H

#include "Common/Buffer.h"
#include "Device/DeviceContext.h"

struct aclIntArray;
struct aclOpExecutor;
struct aclScalar;
struct aclTensor;
struct aclTensorList;

namespace qrt::ascend {

/// aclDataType.
enum class Type : int {
  F32 = 0,
  F16 = 1,
  I8 = 2,
  I32 = 3,
  U8 = 4,
  I16 = 6,
  U16 = 7,
  I64 = 9,
  I4 = 29,
};

/// aclFormat.
enum class Format : int { Plain = 2, Ncdhw = 30 };

/// The symbol `name` + `suffix` in the libraries of CANN that are open, or
/// null.
void *findSymbol(const char *name, const char *suffix = "");
/// The same for one without which loading CANN fails.
void *requireSymbol(const char *name);

/// A function that every supported release of CANN has.
template <typename Signature>
struct Function {
  const char *name;
  Signature *call = reinterpret_cast<Signature *>(requireSymbol(name));
};

/// `plan` checks the operands and makes an executor, which `run` queues and
/// frees. Both are null if no library exports the operator.
template <typename... Operands>
struct Operator {
  using Plan = int (*)(Operands..., uint64_t *scratchBytes, aclOpExecutor **);
  using Run = int (*)(void *scratch, uint64_t scratchBytes, aclOpExecutor *,
                      void *stream);

  const char *name;
  Run run = reinterpret_cast<Run>(findSymbol(name));
  Plan plan = run ? reinterpret_cast<Plan>(findSymbol(name, "GetWorkspaceSize"))
                  : nullptr;
};

/// The aclSysParamOpt values of one scope.
struct SystemParameters {
  Function<int(int option, int64_t *)> get;
  Function<int(int option, int64_t)> set;
};

/// Constructing this looks up each member by its name.
struct Cann {
  using Ints = const aclIntArray *;
  using List = const aclTensorList *;
  using Scalar = const aclScalar *;
  using Tensor = const aclTensor *;

  Function<int(const char *config)> init{"aclInit"};
  Function<const char *()> recentError{"aclGetRecentErrMsg"};
  Function<int(uint32_t *)> countDevices{"aclrtGetDeviceCount"};
  Function<int(int32_t *)> getDevice{"aclrtGetDevice"};
  Function<int(int32_t)> setDevice{"aclrtSetDevice"};
  Function<int(void **, size_t, int policy)> allocate{"aclrtMalloc"};
  Function<int(void *)> release{"aclrtFree"};
  Function<int(void *target, size_t room, const void *source, size_t, int kind)>
      memcpy{"aclrtMemcpy"};
  Function<int(void *)> synchronizeStream{"aclrtSynchronizeStream"};
  Function<int()> synchronizeDevice{"aclrtSynchronizeDevice"};
  SystemParameters contextOptions{{"aclrtCtxGetSysParamOpt"},
                                  {"aclrtCtxSetSysParamOpt"}};
  SystemParameters processOptions{{"aclrtGetSysParamOpt"},
                                  {"aclrtSetSysParamOpt"}};

  Function<Tensor(const int64_t *shape, uint64_t rank, Type,
                  const int64_t *strides, int64_t offset, Format,
                  const int64_t *storageShape, uint64_t storageRank, void *)>
      createTensor{"aclCreateTensor"};
  Function<Scalar(void *, Type)> createScalar{"aclCreateScalar"};
  Function<Ints(const int64_t *, uint64_t)> createInts{"aclCreateIntArray"};
  /// The list takes over its tensors.
  Function<List(const Tensor *, uint64_t)> createList{"aclCreateTensorList"};
  Function<int(Tensor)> destroyTensor{"aclDestroyTensor"};
  Function<int(Scalar)> destroyScalar{"aclDestroyScalar"};
  Function<int(Ints)> destroyInts{"aclDestroyIntArray"};
  Function<int(List)> destroyList{"aclDestroyTensorList"};
  Function<int(aclOpExecutor *)> keepExecutor{"aclSetAclOpExecutorRepeatable"};
  Function<int(aclOpExecutor *)> destroyExecutor{"aclDestroyAclOpExecutor"};

  Operator<Tensor, Tensor> abs{"aclnnAbs"}, round{"aclnnRound"},
      trunc{"aclnnTrunc"}, copy{"aclnnInplaceCopy"};
  Operator<Tensor, Tensor, Tensor> mul{"aclnnMul"}, div{"aclnnDiv"};
  Operator<Tensor, Tensor, Scalar, Tensor> add{"aclnnAdd"};
  Operator<Tensor, Scalar, Scalar, Tensor> adds{"aclnnAdds"},
      clamp{"aclnnClamp"};
  Operator<Tensor, Scalar, Tensor> muls{"aclnnMuls"};
  Operator<Tensor, Scalar> fill{"aclnnInplaceFillScalar"};
  Operator<Tensor, Type, Tensor> cast{"aclnnCast"};
  Operator<Tensor, float, float, float, Tensor> nanToNum{"aclnnNanToNum"};
  Operator<Tensor, Ints, bool, Tensor> amax{"aclnnAmax"};
  Operator<Tensor, int64_t, Tensor, Tensor> indexSelect{"aclnnIndexSelect"};

  Operator<Tensor, Tensor, Tensor, Tensor, Tensor, Tensor, bool, bool, Tensor>
      quantMatmulV4{"aclnnQuantMatmulV4"};
  Operator<Tensor, Tensor, Tensor, Tensor, Tensor, Tensor, Tensor, Tensor,
           Tensor, bool, bool, int64_t, Tensor>
      quantMatmulV5{"aclnnQuantMatmulV5"};
  Operator<Tensor, Tensor, Tensor, Tensor, Tensor, Tensor, Tensor, int, Tensor>
      weightQuantMatmul{"aclnnWeightQuantBatchMatmulV2"};
  Operator<List, List, List, List, List, List, List, List, Tensor, List, List,
           List, int64_t, int64_t, int64_t, int64_t, List, List, List>
      groupedMatmul{"aclnnGroupedMatmulV4"};
  Operator<Tensor, Tensor, Tensor, Tensor, Tensor, Ints, Ints, Ints, bool, Ints,
           int64_t, int32_t, const char *, Tensor>
      quantConvolution{"aclnnQuantConvolution"};
};

/// Valid once a context has been created.
const Cann &cann();
/// Keeps an expected failure out of the message of the next one.
void forgetCannMessage();

class Context : public DeviceContext {
public:
  static constexpr RuntimeId kRuntime = {"qrt_ascend"};

  Context();

  qrt_status create(const qrt_device_options *options);
  /// Without this, the weight-only product may add its pieces in any order.
  qrt_status turnOnDeterminism();

  template <typename... Operands>
  qrt_status require(const Operator<Operands...> &op) {
    if (op.plan)
      return QRT_OK;
    return refuse(QRT_UNSUPPORTED, "the installed version of CANN lacks %s",
                  op.name);
  }

  /// An f32 of 1, for the scale that even an unscaled product must have.
  DeviceBuffer unitScale;
  /// On the host: how the rows of a moe call are sorted.
  Buffer routes;
};

} // namespace qrt::ascend

#endif // QRT_ASCEND_CANN_H
