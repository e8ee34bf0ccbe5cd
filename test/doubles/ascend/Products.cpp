//===- Products.cpp - Quantized matmuls and the convolution ---------------===//

#include "Machine.h"

#include <math.h>

using namespace cann;

using Work = const aclOpExecutor &;

static constexpr int64_t kLargestExtent = 65535;

static bool is(Tensor tensor, aclDataType type, const Shape &shape,
               aclFormat format = ACL_FORMAT_ND) {
  return tensor->type == type && tensor->shape == shape &&
         tensor->format == format;
}

static void requireMatrices(std::initializer_list<Tensor> tensors,
                            size_t rank = 2) {
  for (Tensor tensor : tensors) {
    requirePresent(tensor);
    require(tensor->shape.size() == rank && tensor->format == ACL_FORMAT_ND,
            "bad rank or format");
    require(tensor->isContiguous() || tensor->isTransposed(),
            "a matrix is neither contiguous nor transposed");
  }
}

/// y [m, n] += x [m, k] * w [k, n].
static void accumulate(double *y, const double *x, const double *w, int64_t m,
                       int64_t k, int64_t n) {
  for (int64_t row = 0; row < m; ++row)
    for (int64_t inner = 0; inner < k; ++inner)
      for (int64_t column = 0; column < n; ++column)
        y[row * n + column] += x[row * k + inner] * w[inner * n + column];
}

//===----------------------------------------------------------------------===//
// int8 by int8
//===----------------------------------------------------------------------===//

static aclTensor transposeIf(bool transposes, aclTensor matrix) {
  if (transposes) {
    std::swap(matrix.shape[0], matrix.shape[1]);
    std::swap(matrix.strides[0], matrix.strides[1]);
  }
  return matrix;
}

static Values quantMatmul(Work work) {
  Tensor x = work.operand(0), w = work.operand(1);
  work.operand(2)->load();
  Values y = work.operand(3) ? work.spread(3) : Values(work.result().size());
  accumulate(y.data(), x->load().data(), w->load().data(), x->shape[0],
             x->shape[1], w->shape[1]);
  return y;
}

static aclOpExecutor *planQuantMatmul(Tensor x1, Tensor x2, Tensor scale,
                                      Tensor bias, bool transposes1,
                                      bool transposes2, Tensor out) {
  requireMatrices({x1, x2, out});
  requirePresent(scale);
  require(x1->shape[1] <= kLargestExtent && x2->shape[1] <= kLargestExtent,
          "a last dimension exceeds 65535");
  aclTensor x = transposeIf(transposes1, *x1);
  aclTensor w = transposeIf(transposes2, *x2);
  int64_t m = x.shape[0], k = x.shape[1], n = w.shape[1];
  require(x.type == ACL_INT8 && is(&w, ACL_INT8, {k, n}), "bad x1 or x2");
  require(is(scale, ACL_FLOAT, {1}) || is(scale, ACL_FLOAT, {n}), "bad scale");
  require(!bias || is(bias, ACL_INT32, {n}), "bad bias");
  require(is(out, ACL_INT32, {m, n}), "only an int32 result is modelled");
  return plan({&x, &w, scale, bias, out}, {}, quantMatmul);
}

CANN_OPERATOR(aclnnQuantMatmulV4,
              (Tensor x1, Tensor x2, Tensor scale, Tensor offset,
               Tensor tokenScale, Tensor bias, bool transposes1,
               bool transposes2, Tensor out),
              (x1, x2, scale, offset, tokenScale, bias, transposes1,
               transposes2, out)) {
  require(!offset && !tokenScale, "an int32 result has no such operand");
  return planQuantMatmul(x1, x2, scale, bias, transposes1, transposes2, out);
}

CANN_OPERATOR(aclnnQuantMatmulV5,
              (Tensor x1, Tensor x2, Tensor x1Scale, Tensor x2Scale,
               Tensor yScale, Tensor x1Offset, Tensor x2Offset, Tensor yOffset,
               Tensor bias, bool transposes1, bool transposes2,
               int64_t groupSize, Tensor out),
              (x1, x2, x1Scale, x2Scale, yScale, x1Offset, x2Offset, yOffset,
               bias, transposes1, transposes2, groupSize, out)) {
  require(!x1Scale && !yScale && !x1Offset && !x2Offset && !yOffset &&
              groupSize == 0,
          "an int32 result has no such operand");
  return planQuantMatmul(x1, x2, x2Scale, bias, transposes1, transposes2, out);
}

static Values groupedMatmul(Work work) {
  int64_t k = work.operand(1)->shape[1], n = work.operand(1)->shape[2];
  Values x = work.operand(0)->load(), w = work.operand(1)->load();
  // Rows of no group stay as they are.
  Values y = work.result().load();
  bool listsCounts = work.attributes[0] == 1;
  int64_t begin = 0, group = 0;
  for (double entry : work.operand(2)->load()) {
    int64_t end = int64_t(entry) + (listsCounts ? begin : 0);
    require(begin <= end && end <= work.result().shape[0], "bad group list",
            ACL_ERROR_RT_AICORE_EXCEPTION);
    for (int64_t index = begin * n; index < end * n; ++index)
      y[index] = 0;
    accumulate(y.data() + begin * n, x.data() + begin * k,
               w.data() + group++ * k * n, end - begin, k, n);
    begin = end;
  }
  return y;
}

CANN_OPERATOR(aclnnGroupedMatmulV4,
              (List xs, List weights, List bias, List scale, List offset,
               List antiquantScale, List antiquantOffset, List tokenScale,
               Tensor groups, List activation, List activationScale,
               List activationOffset, int64_t splitItem, int64_t groupType,
               int64_t listType, int64_t actType, List outs, List features,
               List outScales),
              (xs, weights, bias, scale, offset, antiquantScale,
               antiquantOffset, tokenScale, groups, activation, activationScale,
               activationOffset, splitItem, groupType, listType, actType, outs,
               features, outScales)) {
  requirePresent(xs, weights, groups, outs);
  for (List list :
       {bias, scale, offset, antiquantScale, antiquantOffset, tokenScale,
        activation, activationScale, activationOffset, features, outScales})
    require(!list, "only a plain int32 result is modelled");
  for (List list : {xs, weights, outs})
    require(list->tensors.size() == 1, "int8 needs lists of one tensor");
  require((splitItem == 2 || splitItem == 3) && groupType == 0 &&
              (listType == 0 || listType == 1) && actType == 0,
          "bad attribute");
  Tensor x = xs->tensors[0], w = weights->tensors[0], out = outs->tensors[0];
  requireMatrices({x, out});
  requireMatrices({w}, 3);
  int64_t m = x->shape[0], k = x->shape[1], n = w->shape[2];
  require(k <= kLargestExtent && (n <= kLargestExtent || !w->isContiguous()),
          "a last dimension exceeds 65535");
  require(x->type == ACL_INT8 && x->isContiguous(), "bad x");
  require(is(w, ACL_INT8, {groups->size(), k, n}), "bad weight");
  require(is(groups, ACL_INT64, {w->shape[0]}) && groups->size() <= 1024,
          "bad group list");
  require(is(out, ACL_INT32, {m, n}) && out->isContiguous(), "bad result");
  return plan({x, w, groups, out}, {double(listType)}, groupedMatmul);
}

//===----------------------------------------------------------------------===//
// f16 by int8 or int4
//===----------------------------------------------------------------------===//

/// Whether CANN multiplies integers, for few rows and weights that are not
/// transposed.
static bool splitsInput(Tensor x, Tensor w, int64_t groupSize) {
  int64_t m = x->shape[0], k = x->shape[1], n = w->shape[1];
  if (groupSize == 0)
    return w->type == ACL_INT8 && m <= 64 && k % 32 == 0 && n % 32 == 0;
  return w->type == ACL_INT4 && (groupSize == 64 || groupSize == 128) &&
         m <= groupSize / 8 && k % groupSize == 0 && n % 64 == 0;
}

/// Rounds each group to two int8 or three int4 terms of its largest magnitude.
static Values splitIntoTerms(Values x, int64_t groupSize, aclDataType type) {
  Values factors =
      type == ACL_INT8 ? Values{127, 254} : Values{7.49, 14.98, 14.98};
  for (double *group = x.data(); group != x.data() + x.size();
       group += groupSize) {
    double largest = 0;
    for (int64_t index = 0; index < groupSize; ++index)
      largest = fmax(largest, fabs(group[index]));
    for (int64_t index = 0; index < groupSize && largest != 0; ++index) {
      double rest = group[index], unit = largest;
      for (double factor : factors) {
        unit /= factor;
        rest -= nearbyint(rest / unit) * unit;
      }
      group[index] -= rest;
    }
  }
  return x;
}

static Values weightQuantMatmul(Work work) {
  int64_t m = work.result().shape[0], n = work.result().shape[1];
  int64_t k = work.operand(0)->shape[1];
  auto groupSize = int64_t(work.attributes[0]);
  bool splits = work.attributes[1] != 0, isOrdered = work.attributes[2] != 0;
  Values x = work.operand(0)->load(), w = work.operand(1)->load();
  Values scales = work.operand(2)->load();
  Values offsets =
      work.operand(3) ? work.operand(3)->load() : Values(scales.size());
  Values shifts(splits ? w.size() : 0);
  for (int64_t row = 0; row < k; ++row)
    for (int64_t column = 0; column < n; ++column) {
      int64_t at = row / groupSize * n + column;
      double &weight = w[row * n + column];
      if (splits)
        shifts[row * n + column] = offsets[at] * scales[at];
      weight =
          splits ? weight * scales[at]
                 : roundToHalf(roundToHalf(weight + offsets[at]) * scales[at]);
    }
  Values y(work.result().size());
  // The offsets meet the input as it was.
  if (splits) {
    accumulate(y.data(), x.data(), shifts.data(), m, k, n);
    x = splitIntoTerms(x, groupSize, work.operand(1)->type);
  }
  accumulate(y.data(), x.data(), w.data(), m, k, n);
  // Stands for cores that add their pieces as they finish.
  if (!isOrdered && countRuns(work.name) % 2 != 0)
    for (double &sum : y)
      sum *= 1 + 0x1p-12;
  return y;
}

CANN_OPERATOR(aclnnWeightQuantBatchMatmulV2,
              (Tensor x, Tensor w, Tensor scale, Tensor offset,
               Tensor quantScale, Tensor quantOffset, Tensor bias,
               int groupSize, Tensor y),
              (x, w, scale, offset, quantScale, quantOffset, bias, groupSize,
               y)) {
  requireMatrices({x, w, scale, y});
  require(!quantScale && !quantOffset && !bias, "an operand is not modelled");
  int64_t m = x->shape[0], k = x->shape[1], n = w->shape[1];
  require(k <= kLargestExtent && n <= kLargestExtent, "k or n exceeds 65535");
  require(x->type == ACL_FLOAT16, "only f16 is modelled");
  require(is(w, ACL_INT8, {k, n}) || is(w, ACL_INT4, {k, n}), "bad weight");
  require(w->type != ACL_INT4 || (w->isContiguous() ? n : k) % 2 == 0,
          "int4 needs an even inner axis");
  require(groupSize == 0 ||
              (groupSize % 32 == 0 && groupSize >= 32 && groupSize < k),
          "bad group size");
  int64_t size = groupSize ? groupSize : k;
  require(is(scale, ACL_FLOAT16, {(k + size - 1) / size, n}), "bad scale");
  if (offset) {
    requireMatrices({offset});
    require(is(offset, ACL_FLOAT16, scale->shape), "bad offset");
  }
  require(is(y, ACL_FLOAT16, {m, n}) && y->isContiguous(), "bad result");
  return plan({x, w, scale, offset, y},
              {double(size), double(splitsInput(x, w, groupSize)),
               double(isDeterministic())},
              weightQuantMatmul);
}

//===----------------------------------------------------------------------===//
// Convolution
//===----------------------------------------------------------------------===//

/// The sum for one element of the result. The attributes are the stride, the
/// padding and the dilation, of H and then of W.
static int32_t convolveAt(Work work, const double *image, const double *filter,
                          int64_t row, int64_t column) {
  const Shape &in = work.operand(0)->shape, &taps = work.operand(1)->shape;
  auto source = [&](int axis, int64_t position, int64_t tap) {
    const double *window = work.attributes.data() + 3 * axis;
    return position * int64_t(window[0]) - int64_t(window[1]) +
           tap * int64_t(window[2]);
  };
  double sum = 0;
  for (int64_t i = 0; i < taps[3]; ++i)
    for (int64_t j = 0; j < taps[4]; ++j) {
      int64_t h = source(0, row, i), w = source(1, column, j);
      if (h < 0 || h >= in[3] || w < 0 || w >= in[4])
        continue;
      for (int64_t c = 0; c < in[1]; ++c)
        sum += image[(c * in[3] + h) * in[4] + w] *
               filter[(c * taps[3] + i) * taps[4] + j];
    }
  return int32_t(int64_t(sum));
}

static Values quantConvolution(Work work) {
  Values x = work.operand(0)->load(), w = work.operand(1)->load(), y;
  Values bias = work.operand(2)->load(), scales = work.operand(3)->load();
  const Shape &out = work.result().shape;
  for (int64_t b = 0; b < out[0]; ++b)
    for (int64_t n = 0; n < out[1]; ++n)
      for (int64_t pixel = 0; pixel < out[3] * out[4]; ++pixel) {
        int32_t sum = convolveAt(work, &x[x.size() / out[0] * b],
                                 &w[w.size() / out[1] * n], pixel / out[4],
                                 pixel % out[4]);
        y.push_back(float(sum) * float(scales[n]) + float(bias[n]));
      }
  return y;
}

CANN_OPERATOR(aclnnQuantConvolution,
              (Tensor x, Tensor w, Tensor bias, Tensor scale, Tensor offset,
               Ints strides, Ints pads, Ints dilations, bool isTransposed,
               Ints outputPads, int64_t groups, int32_t offsetX,
               const char *roundMode, Tensor out),
              (x, w, bias, scale, offset, strides, pads, dilations,
               isTransposed, outputPads, groups, offsetX, roundMode, out)) {
  requirePresent(x, w, bias, scale, strides, pads, dilations, out);
  require(!offset && !isTransposed && !outputPads && groups == 1 &&
              offsetX == 0 && !roundMode,
          "an Atlas A2 lacks this attribute");
  for (Tensor tensor : {x, w}) {
    require(tensor->type == ACL_INT8 && tensor->format == ACL_FORMAT_NCDHW &&
                tensor->shape.size() == 5,
            "expected int8 in NCDHW");
    require(tensor->shape[2] == 1, "only a depth of 1 is modelled");
    for (int64_t extent : tensor->shape)
      require(extent < 1000000, "an extent is too large");
  }
  for (Ints array : {strides, pads, dilations})
    require(array->values.size() == 3, "expected three spatial axes");
  require(strides->values[0] > 0 && pads->values[0] == 0 &&
              dilations->values[0] > 0,
          "bad window along the depth");
  int64_t n = w->shape[0];
  require(w->shape[1] == x->shape[1], "the channels disagree");
  require(is(bias, ACL_FLOAT, {n}) && is(scale, ACL_FLOAT, {n}),
          "bad bias or scale");
  Shape shape = {x->shape[0], n, 1};
  Values window;
  for (int axis : {1, 2}) {
    int64_t stride = strides->values[axis], pad = pads->values[axis],
            dilation = dilations->values[axis];
    require(stride >= 1 && stride <= 63 && pad >= 0 && pad <= 255 &&
                dilation >= 1 && dilation <= 255,
            "bad window");
    int64_t room =
        x->shape[axis + 2] + 2 * pad - dilation * (w->shape[axis + 2] - 1) - 1;
    require(room >= 0, "the window exceeds the input");
    shape.push_back(room / stride + 1);
    window.insert(window.end(),
                  {double(stride), double(pad), double(dilation)});
  }
  require(is(out, ACL_FLOAT16, shape, ACL_FORMAT_NCDHW), "bad result");
  return plan({x, w, bias, scale, out}, window, quantConvolution);
}
