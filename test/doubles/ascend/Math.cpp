//===- Math.cpp - Operators without a product -----------------------------===//

#include "Machine.h"

#include <math.h>

using namespace cann;

using Work = const aclOpExecutor &;

static void requirePlain(std::initializer_list<Tensor> tensors) {
  for (Tensor tensor : tensors) {
    requirePresent(tensor);
    require(tensor->format == ACL_FORMAT_ND && tensor->type != ACL_INT4,
            "bad format or data type");
  }
}

/// The inputs have the type of `out`, and broadcast together to its shape.
static void requireBroadcast(std::initializer_list<Tensor> inputs, Tensor out) {
  requirePlain({out});
  Shape joint(out->shape.size(), 1);
  for (Tensor input : inputs) {
    requirePlain({input});
    require(input->type == out->type, "type promotion is not modelled");
    require(input->shape.size() <= joint.size(), "the ranks disagree");
    auto extent = joint.end() - input->shape.size();
    for (int64_t own : input->shape) {
      require(own == 1 || *extent == 1 || own == *extent, "no broadcast");
      *extent = own == 1 ? *extent : own;
      ++extent;
    }
  }
  require(joint == out->shape, "the result has the wrong shape");
}

static void requireFloat(Tensor self, Tensor out) {
  requireBroadcast({self}, out);
  require(out->type == ACL_FLOAT, "only f32 is modelled");
}

template <typename Function>
static Values map(Work work, Function function) {
  Values values = work.spread(0);
  for (double &value : values)
    value = function(value);
  return values;
}

template <typename Function>
static Values zip(Work work, Function function) {
  Values others = work.spread(1);
  const double *other = others.data();
  return map(work, [&](double value) { return function(value, *other++); });
}

static Values identity(Work work) { return work.spread(0); }

template <double (*Function)(double)>
static aclOpExecutor *planUnary(Tensor self, Tensor out) {
  requireFloat(self, out);
  return plan({self, out}, {}, [](Work work) { return map(work, Function); });
}

CANN_OPERATOR(aclnnAbs, (Tensor self, Tensor out), (self, out)) {
  return planUnary<fabs>(self, out);
}

CANN_OPERATOR(aclnnRound, (Tensor self, Tensor out), (self, out)) {
  return planUnary<nearbyint>(self, out);
}

CANN_OPERATOR(aclnnTrunc, (Tensor self, Tensor out), (self, out)) {
  return planUnary<trunc>(self, out);
}

CANN_OPERATOR(aclnnInplaceCopy, (Tensor self, Tensor source), (self, source)) {
  requireBroadcast({self, source}, self);
  return plan({source, self}, {}, identity);
}

CANN_OPERATOR(aclnnCast, (Tensor self, aclDataType type, Tensor out),
              (self, type, out)) {
  requirePlain({self, out});
  require(self->shape == out->shape && type == out->type, "bad result");
  return plan({self, out}, {}, identity);
}

CANN_OPERATOR(aclnnInplaceFillScalar, (Tensor self, Scalar value),
              (self, value)) {
  requirePlain({self});
  requirePresent(value);
  return plan({self}, {value->value}, [](Work work) {
    return Values(work.result().size(), work.attributes[0]);
  });
}

CANN_OPERATOR(aclnnMul, (Tensor self, Tensor other, Tensor out),
              (self, other, out)) {
  requireBroadcast({self, other}, out);
  return plan({self, other, out}, {}, [](Work work) {
    return zip(work, [](double a, double b) { return a * b; });
  });
}

CANN_OPERATOR(aclnnDiv, (Tensor self, Tensor other, Tensor out),
              (self, other, out)) {
  requireBroadcast({self, other}, out);
  require(out->type == ACL_FLOAT, "only f32 is modelled");
  return plan({self, other, out}, {}, [](Work work) {
    return zip(work, [](double a, double b) { return a / b; });
  });
}

CANN_OPERATOR(aclnnAdd, (Tensor self, Tensor other, Scalar alpha, Tensor out),
              (self, other, alpha, out)) {
  requireBroadcast({self, other}, out);
  requirePresent(alpha);
  require(!alpha->isFloat || out->type == ACL_FLOAT, "alpha does not convert");
  return plan({self, other, out}, {alpha->value}, [](Work work) {
    return zip(work,
               [&](double a, double b) { return a + work.attributes[0] * b; });
  });
}

CANN_OPERATOR(aclnnAdds, (Tensor self, Scalar other, Scalar alpha, Tensor out),
              (self, other, alpha, out)) {
  requireFloat(self, out);
  requirePresent(other, alpha);
  return plan({self, out}, {other->value * alpha->value}, [](Work work) {
    return map(work, [&](double a) { return a + work.attributes[0]; });
  });
}

CANN_OPERATOR(aclnnMuls, (Tensor self, Scalar other, Tensor out),
              (self, other, out)) {
  requireFloat(self, out);
  requirePresent(other);
  return plan({self, out}, {other->value}, [](Work work) {
    return map(work, [&](double a) { return a * work.attributes[0]; });
  });
}

CANN_OPERATOR(aclnnClamp, (Tensor self, Scalar low, Scalar high, Tensor out),
              (self, low, high, out)) {
  requireFloat(self, out);
  requirePresent(low, high);
  return plan({self, out}, {low->value, high->value}, [](Work work) {
    return map(work, [&](double a) {
      return isnan(a) ? a
                      : fmin(fmax(a, work.attributes[0]), work.attributes[1]);
    });
  });
}

CANN_OPERATOR(aclnnNanToNum,
              (Tensor self, float nan, float positive, float negative,
               Tensor out),
              (self, nan, positive, negative, out)) {
  requireFloat(self, out);
  return plan({self, out}, {nan, positive, negative}, [](Work work) {
    return map(work, [&](double a) {
      return isfinite(a) ? a : work.attributes[isnan(a) ? 0 : a > 0 ? 1 : 2];
    });
  });
}

CANN_OPERATOR(aclnnAmax, (Tensor self, Ints axes, bool keepsAxes, Tensor out),
              (self, axes, keepsAxes, out)) {
  requirePlain({self, out});
  requirePresent(axes);
  require(axes->values == Shape{int64_t(self->shape.size()) - 1},
          "only the last axis is modelled");
  Shape shape(self->shape.begin(), self->shape.end() - 1);
  if (keepsAxes)
    shape.push_back(1);
  require(out->shape == shape && out->type == self->type, "bad result");
  return plan({self, out}, {}, [](Work work) {
    Values values = work.operand(0)->load();
    Values maxima(work.result().size(), -INFINITY);
    for (size_t index = 0; index < values.size(); ++index) {
      double &maximum = maxima[index / work.operand(0)->shape.back()];
      if (isnan(values[index]) || values[index] > maximum)
        maximum = values[index];
    }
    return maxima;
  });
}

static Values selectIndices(Work work) {
  const Shape &shape = work.operand(0)->shape;
  auto axis = size_t(work.attributes[0]);
  int64_t inner = 1;
  for (size_t later = axis + 1; later < shape.size(); ++later)
    inner *= shape[later];
  Values source = work.operand(0)->load(), indices = work.operand(1)->load();
  Values result;
  for (auto block = source.begin(); block != source.end();
       block += shape[axis] * inner)
    for (double index : indices) {
      require(index >= 0 && index < double(shape[axis]),
              "an index is out of range", ACL_ERROR_RT_AICORE_EXCEPTION);
      auto first = block + int64_t(index) * inner;
      result.insert(result.end(), first, first + inner);
    }
  return result;
}

CANN_OPERATOR(aclnnIndexSelect,
              (Tensor self, int64_t axis, Tensor indices, Tensor out),
              (self, axis, indices, out)) {
  requirePlain({self, indices, out});
  require(axis >= 0 && axis < int64_t(self->shape.size()), "bad axis");
  require(indices->shape.size() == 1 &&
              (indices->type == ACL_INT32 || indices->type == ACL_INT64),
          "bad indices");
  Shape shape = self->shape;
  shape[axis] = indices->size();
  require(out->shape == shape && out->type == self->type, "bad result");
  return plan({self, indices, out}, {double(axis)}, selectIndices);
}
