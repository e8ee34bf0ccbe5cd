//===- Queue.cpp - CANN's operators on a context's stream -----------------===//

#include "Ascend/Queue.h"

#include <cstdio>

using namespace qrt;
using namespace qrt::ascend;

//===----------------------------------------------------------------------===//
// Views
//===----------------------------------------------------------------------===//

int64_t ascend::bitsOf(Type type) {
  switch (type) {
  case Type::I4:
    return 4;
  case Type::I8:
  case Type::U8:
    return 8;
  case Type::F16:
  case Type::I16:
  case Type::U16:
    return 16;
  case Type::F32:
  case Type::I32:
    return 32;
  case Type::I64:
    break;
  }
  return 64;
}

/// Of a tensor with an encoding.
static Type typeOf(qrt_dtype dtype) {
  switch (dtype) {
  case QRT_I8:
    return Type::I8;
  case QRT_U8:
    return Type::U8;
  case QRT_I16:
    return Type::I16;
  case QRT_U16:
    return Type::U16;
  default:
    return Type::F32;
  }
}

static void makeDense(View &view) {
  int64_t stride = 1;
  for (int axis = view.rank - 1; axis >= 0; --axis) {
    view.strides[axis] = stride;
    stride = saturatingProduct({stride, view.shape[axis]});
  }
}

View::View(const void *data, Type type, Extents extents)
    : address(reinterpret_cast<uintptr_t>(data)), type(type),
      rank(int(extents.size())) {
  std::copy(extents.begin(), extents.end(), shape);
  makeDense(*this);
}

View::View(const qrt_tensor *tensor, Extents extents) {
  if (tensor)
    *this = View(tensor->data, typeOf(tensor->dtype), extents);
}

int64_t View::size() const {
  int64_t count = 1;
  for (int axis = 0; axis < rank; ++axis)
    count = saturatingProduct({count, shape[axis]});
  return count;
}

int64_t View::span() const {
  int64_t last = 0;
  for (int axis = 0; axis < rank; ++axis)
    last += (shape[axis] - 1) * strides[axis];
  return last + 1;
}

bool View::isDense() const {
  View dense = *this;
  makeDense(dense);
  return std::equal(strides, strides + rank, dense.strides);
}

View View::part(int64_t offset, Extents extents) const {
  View view(nullptr, type, extents);
  view.address = address + offset * bitsOf(type) / 8;
  return view;
}

View View::slice(int axis, Range range) const {
  View view = *this;
  view.address += range.begin * strides[axis] * bitsOf(type) / 8;
  view.shape[axis] = range.size();
  return view;
}

View View::permute(Extents order) const {
  View view = *this;
  for (int axis = 0; axis < rank; ++axis) {
    view.shape[axis] = shape[order.begin()[axis]];
    view.strides[axis] = strides[order.begin()[axis]];
  }
  return view;
}

//===----------------------------------------------------------------------===//
// Descriptors
//===----------------------------------------------------------------------===//

Descriptors::~Descriptors() {
  auto destroy = [](const auto &owned, const auto &function) {
    std::for_each_n(owned.handles, owned.count, function.call);
  };
  destroy(tensors, cann().destroyTensor);
  destroy(lists, cann().destroyList);
  destroy(arrays, cann().destroyInts);
  destroy(scalars, cann().destroyScalar);
}

template <typename Handle, typename Signature, typename... Arguments>
Handle Descriptors::create(Owned<Handle> &owned,
                           const Function<Signature> &function,
                           Arguments... arguments) {
  if (failed)
    return nullptr;
  Handle handle = function.call(arguments...);
  if (handle)
    owned.handles[owned.count++] = handle;
  else
    failed = function.name;
  return handle;
}

Cann::Tensor Descriptors::make(const View &view, Cann::Tensor) {
  if (!view)
    return nullptr;
  int64_t span = view.span();
  bool isDense = view.isDense();
  return create(tensors, cann().createTensor, view.shape, view.rank, view.type,
                view.strides, /*offset=*/0, view.format,
                isDense ? view.shape : &span, isDense ? view.rank : 1,
                view.data());
}

Cann::List Descriptors::make(const ListOf &list, Cann::List) {
  Cann::Tensor tensor = make(list.view, Cann::Tensor());
  Cann::List handle = create(lists, cann().createList, &tensor, 1);
  if (handle)
    --tensors.count;
  return handle;
}

Cann::Ints Descriptors::make(Extents values, Cann::Ints) {
  return create(arrays, cann().createInts, values.begin(), values.size());
}

Cann::Scalar Descriptors::make(float value, Cann::Scalar) {
  return create(scalars, cann().createScalar, &value, Type::F32);
}

Cann::Scalar Descriptors::make(int value, Cann::Scalar) {
  int64_t wide = value;
  return create(scalars, cann().createScalar, &wide, Type::I64);
}

//===----------------------------------------------------------------------===//
// The queue
//===----------------------------------------------------------------------===//

qrt_status Queue::launch(const char *name, const Descriptors &descriptors,
                         int planCode, Operator<>::Run run,
                         uint64_t scratchBytes, aclOpExecutor *executor) {
  if (descriptors.failed)
    return context.refuse(QRT_DEVICE_ERROR, "cannot plan %s: %s gave null",
                          name, descriptors.failed);
  auto check = [&](int code, const char *verb) {
    char action[64] = "";
    if (code != 0)
      std::snprintf(action, sizeof(action), "%s %s", verb, name);
    return context.check(code, action);
  };
  QRT_TRY(check(planCode, "plan"));

  char *scratch = nullptr;
  qrt_status reserved = context.reserveScratch(
      peak.bytes(), std::min<uint64_t>(scratchBytes, kTooLarge), scratch);
  if (reserved == QRT_OK && !context.onlyMeasures)
    return check(run(scratch, scratchBytes, executor, context.stream), "queue");
  // CANN asks that an executor be made repeatable before it is destroyed, but
  // also destroys those that it cannot make so, such as cached ones.
  if (cann().keepExecutor.call(executor) != 0)
    forgetCannMessage();
  cann().destroyExecutor.call(executor);
  return reserved;
}

View Queue::temporary(Type type, Extents extents) {
  return temporaryLike(View(nullptr, type, extents), type);
}

View Queue::temporaryLike(const View &view, Type type) {
  View result = view;
  result.type = type;
  makeDense(result);
  result.address = reinterpret_cast<uintptr_t>(base) +
                   used.add({view.size(), bitsOf(type) / 8});
  if (used.bytes() > peak.bytes())
    peak = used;
  return result;
}

View Queue::upload(const int64_t *values, int64_t count) {
  View view = temporary(Type::I64, {count});
  if (!isSizing && status == QRT_OK)
    status = context.upload(view.data(), values, count * sizeof(int64_t));
  return view;
}

void Queue::fill(const View &target, int value) {
  if (target.size() != 0)
    call(cann().fill, target, value);
}

void Queue::copy(const View &target, const View &source) {
  if (target.size() == 0)
    return;
  if (target.type == source.type)
    call(cann().copy, target, source);
  else
    call(cann().cast, source, target.type, target);
}

void Queue::add(const View &target, const View &source, int factor) {
  call(cann().add, target, source, factor, target);
}

View Queue::dense(const View &source, Type type) {
  if (source.type == type && source.isDense())
    return source;
  View result = temporaryLike(source, type);
  copy(result, source);
  return result;
}
