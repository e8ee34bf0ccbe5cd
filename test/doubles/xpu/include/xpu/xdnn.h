//===- xdnn.h - A double of the XPU's operators, XDNN -----------*- C++ -*-===//
//
// As in the SDK, the library has only some instantiations of each template, so
// any other fails to link. Arguments that QGraph has no use for are left out.
//
//===----------------------------------------------------------------------===//

#ifndef QRT_DOUBLE_XPU_XDNN_H
#define QRT_DOUBLE_XPU_XDNN_H

#include <xpu/runtime.h>

#include <vector>

struct float16 {
  uint16_t bits;
};
struct bfloat16 {
  uint16_t bits;
};
struct int8_wo_t;

namespace baidu::xpu::api {

enum Error_t {
  SUCCESS,
  INVALID_PARAM,
  RUNTIME_ERROR,
  NO_ENOUGH_WORKSPACE,
  NOT_IMPLEMENT
};

struct Activation_t {
  enum act_enum { LINEAR = 0 };
  Activation_t(act_enum) {}
};

struct Context {
  /// That of a Kunlun 2.
  int max_ptr_size() const { return 6; }
  void set_stream(XPUStream stream) { xpu_stream = stream; }

  XPUStream xpu_stream = nullptr;
};

Context *create_context();
void destroy_context(Context *context);

template <typename T>
int constant(Context *context, T *x, int64_t len, T value);
template <typename T>
int copy(Context *context, const T *x, T *y, int64_t len);
template <typename T>
int abs(Context *context, const T *x, T *y, int64_t len);
template <typename T>
int floor(Context *context, const T *x, T *y, int64_t len);
template <typename TX, typename TY>
int cast(Context *context, const TX *x, TY *y, int64_t len);
template <typename TX, typename TY>
int quantization(Context *context, const TX *x, TY *y, int64_t len,
                 const float *maxptr);
template <typename T>
int scale(Context *context, const T *x, T *y, int64_t len,
          bool bias_after_scale, float factor, float bias);
template <typename T>
int add(Context *context, const T *x, const T *y, T *z, int64_t len);

template <typename T>
int broadcast_add(Context *context, const T *x, const T *y, T *z,
                  const std::vector<int64_t> &xshape,
                  const std::vector<int64_t> &yshape);
template <typename T>
int broadcast_mul(Context *context, const T *x, const T *y, T *z,
                  const std::vector<int64_t> &xshape,
                  const std::vector<int64_t> &yshape);
template <typename T>
int broadcast_div(Context *context, const T *x, const T *y, T *z,
                  const std::vector<int64_t> &xshape,
                  const std::vector<int64_t> &yshape);
template <typename T>
int broadcast_max(Context *context, const T *x, const T *y, T *z,
                  const std::vector<int64_t> &xshape,
                  const std::vector<int64_t> &yshape);
template <typename T>
int broadcast_min(Context *context, const T *x, const T *y, T *z,
                  const std::vector<int64_t> &xshape,
                  const std::vector<int64_t> &yshape);
template <typename T>
int reduce_max(Context *context, const T *x, T *y,
               const std::vector<int64_t> &xshape,
               const std::vector<int64_t> &rdims);
template <typename T>
int transpose(Context *context, const T *x, T *y,
              const std::vector<int64_t> &xshape,
              const std::vector<int64_t> &permute);

template <typename TX, typename TW, typename TY, typename TGEMM>
int fc_fusion(Context *context, const TX *x, const TW *w, TY *y, int64_t m,
              int64_t n, int64_t k, bool x_trans, bool w_trans,
              const float *x_maxptr, const float *w_maxptr, float *y_maxptr,
              int64_t ldx, int64_t ldw, int64_t ldy, float alpha, float beta,
              const float *bias, const Activation_t &act,
              const float *scale = nullptr);
template <typename TX, typename TW, typename TY, typename TGEMM>
int gpt_fc_fusion(Context *context, const TX *x, const TW *w, TY *y, int64_t m,
                  int64_t n, int64_t k, bool x_trans, bool w_trans,
                  const float *x_maxptr, const float *w_maxptr, float *y_maxptr,
                  int64_t ldx, int64_t ldw, int64_t ldy, float alpha,
                  float beta, const float *bias, const Activation_t &act,
                  const float *scale = nullptr);
template <typename TX, typename TW, typename TY, typename TGEMM>
int conv2d_fusion(Context *context, const TX *x, const TW *weight, TY *y,
                  int64_t n, int64_t c, int64_t h, int64_t w, int64_t f,
                  const std::vector<int64_t> &ksize,
                  const std::vector<int64_t> &stride,
                  const std::vector<int64_t> &pad,
                  const std::vector<int64_t> &dilation, int64_t group,
                  const float *x_maxptr, const float *weight_maxptr,
                  float *y_maxptr, bool is_nchw, const float *bias,
                  const TY *branch, const Activation_t &act,
                  const float *branch_maxptr = nullptr,
                  const float *scale = nullptr);

} // namespace baidu::xpu::api

#endif // QRT_DOUBLE_XPU_XDNN_H
