//===- Descriptors.cpp - libnnopbase: tensors and executors ---------------===//

#include "Machine.h"

#include <cstring>
#include <math.h>

using namespace cann;

//===----------------------------------------------------------------------===//
// Elements
//===----------------------------------------------------------------------===//

static int bitsOf(aclDataType type) {
  switch (type) {
  case ACL_INT4:
    return 4;
  case ACL_INT8:
  case ACL_UINT8:
    return 8;
  case ACL_FLOAT16:
  case ACL_INT16:
  case ACL_UINT16:
    return 16;
  case ACL_FLOAT:
  case ACL_INT32:
    return 32;
  case ACL_INT64:
    return 64;
  }
  violate("a data type is not modelled");
}

/// The magnitude of each f16, in the order of their bits, up to 2^16 for the
/// infinity.
static const Values &halves() {
  static const Values table = [] {
    Values values;
    for (double value = 0, step = 0x1p-24; value <= 0x1p16; value += step) {
      values.push_back(value);
      if (value == 2048 * step)
        step *= 2;
    }
    return values;
  }();
  return table;
}

double cann::roundToHalf(double value) {
  if (value == 0 || !isfinite(value))
    return value;
  double step = fmax(0x1p-24, ldexp(1, ilogb(value) - 10));
  double rounded = nearbyint(value / step) * step;
  return fabs(rounded) > 65504 ? copysign(INFINITY, value) : rounded;
}

static double readHalf(unsigned bits) {
  unsigned index = bits & 0x7fff;
  double magnitude = index < 0x7c00    ? halves()[index]
                     : index == 0x7c00 ? INFINITY
                                       : NAN;
  return bits & 0x8000 ? -magnitude : magnitude;
}

static uint16_t writeHalf(double value) {
  if (isnan(value))
    return 0x7e00;
  double magnitude = fabs(roundToHalf(value));
  unsigned index = 0;
  for (unsigned step = 0x4000; step != 0; step /= 2)
    if (index + step <= 0x7c00 && halves()[index + step] <= magnitude)
      index += step;
  return index | (signbit(value) ? 0x8000 : 0);
}

template <typename T>
static T fetch(const void *memory, int64_t index) {
  return static_cast<const T *>(memory)[index];
}

static double read(aclDataType type, const void *memory, int64_t index) {
  switch (type) {
  case ACL_INT4: {
    int nibble = fetch<uint8_t>(memory, index / 2) / (index % 2 ? 16 : 1) % 16;
    return nibble < 8 ? nibble : nibble - 16;
  }
  case ACL_INT8:
    return fetch<int8_t>(memory, index);
  case ACL_UINT8:
    return fetch<uint8_t>(memory, index);
  case ACL_INT16:
    return fetch<int16_t>(memory, index);
  case ACL_UINT16:
    return fetch<uint16_t>(memory, index);
  case ACL_INT32:
    return fetch<int32_t>(memory, index);
  case ACL_INT64:
    return double(fetch<int64_t>(memory, index));
  case ACL_FLOAT16:
    return readHalf(fetch<uint16_t>(memory, index));
  case ACL_FLOAT:
    return fetch<float>(memory, index);
  }
  violate("a data type is not modelled");
}

/// Integers are truncated and wrap around, and NaN becomes 0.
static void write(aclDataType type, char *memory, int64_t index, double value) {
  if (type == ACL_FLOAT) {
    reinterpret_cast<float *>(memory)[index] = float(value);
    return;
  }
  int64_t bits = type == ACL_FLOAT16    ? writeHalf(value)
                 : fabs(value) < 0x1p63 ? int64_t(value)
                                        : 0;
  int bytes = bitsOf(type) / 8;
  std::memcpy(memory + index * bytes, &bits, bytes);
}

//===----------------------------------------------------------------------===//
// Tensors
//===----------------------------------------------------------------------===//

int64_t aclTensor::size() const {
  int64_t count = 1;
  for (int64_t extent : shape)
    count *= extent;
  return count;
}

int64_t aclTensor::bytes() const {
  int64_t count = 1;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    count += (shape[axis] - 1) * strides[axis];
  return (count * bitsOf(type) + 7) / 8;
}

bool aclTensor::isContiguous() const {
  int64_t expected = 1;
  for (size_t axis = shape.size(); axis-- > 0; expected *= shape[axis])
    if (shape[axis] != 1 && strides[axis] != expected)
      return false;
  return true;
}

bool aclTensor::isTransposed() const {
  aclTensor swapped = *this;
  for (Shape *list : {&swapped.shape, &swapped.strides})
    std::swap(list->back(), list->end()[-2]);
  return swapped.isContiguous();
}

/// Gives visit(offset) for each element, in row-major order.
template <typename Visit>
static void walk(const Shape &shape, const Shape &strides, Visit &&visit,
                 size_t axis = 0, int64_t offset = 0) {
  for (int64_t index = 0; index < shape[axis]; ++index, offset += strides[axis])
    if (axis + 1 == shape.size())
      visit(offset);
    else
      walk(shape, strides, visit, axis + 1, offset);
}

Values aclTensor::load(const Shape &target) const {
  Shape steps(target.size());
  for (size_t axis = 0; axis < shape.size(); ++axis)
    if (shape[axis] != 1)
      steps[axis + target.size() - shape.size()] = strides[axis];
  const char *memory = resolve(data, bytes());
  Values values;
  values.reserve(size());
  walk(target, steps,
       [&](int64_t offset) { values.push_back(read(type, memory, offset)); });
  return values;
}

void aclTensor::store(const Values &values) const {
  char *memory = resolve(data, bytes());
  const double *next = values.data();
  walk(shape, strides,
       [&](int64_t offset) { write(type, memory, offset, *next++); });
}

//===----------------------------------------------------------------------===//
// Executors
//===----------------------------------------------------------------------===//

static void execute(const aclOpExecutor &work) {
  auto scribble = [&] {
    if (work.workspaceBytes != 0)
      std::memset(resolve(work.workspace, work.workspaceBytes), 0xff,
                  work.workspaceBytes);
  };
  scribble();
  work.result().store(work.compute(work));
  scribble();
}

static bool touches(const aclOpExecutor &work, const char *begin,
                    const char *end) {
  bool found = work.workspace >= begin && work.workspace < end;
  for (const aclTensor &tensor : work.operands)
    found |= tensor.data >= begin && tensor.data < end;
  return found;
}

aclOpExecutor *cann::plan(std::initializer_list<const aclTensor *> operands,
                          Values attributes, aclOpExecutor::Compute compute) {
  aclOpExecutor work;
  for (const aclTensor *tensor : operands) {
    work.operands.push_back(tensor ? *tensor : aclTensor{});
    if (!tensor)
      continue;
    require(!tensor->shape.empty() && tensor->shape.size() <= 8, "bad rank");
    require(tensor->size() > 0, "a tensor is empty");
    require(tensor->bytes() <= tensor->storageBytes,
            "a view leaves its storage");
    require(uintptr_t(tensor->data) * 8 % bitsOf(tensor->type) == 0,
            "a tensor is misaligned");
    if (!tensor->isContiguous())
      work.workspaceBytes += tensor->size() * bitsOf(tensor->type) / 8;
  }
  // The products need scratch even for contiguous operands.
  if (operands.size() > 3)
    work.workspaceBytes += 1000;
  // Writing in place ends in a copy from an address to itself.
  for (size_t index = 0; index + 1 < work.operands.size(); ++index)
    work.mayRepeat &=
        !work.operand(index) || work.operand(index)->data != work.result().data;
  work.attributes = std::move(attributes);
  work.compute = compute;
  work.execute = execute;
  work.touches = touches;
  return new aclOpExecutor(work);
}

int cann::launch(const char *name, void *workspace, uint64_t bytes,
                 aclOpExecutor *executor, void *stream) {
  if (!executor || std::strcmp(executor->name, name) != 0)
    violate("an operator got no executor of its own");
  int code = guard(name, ACLNN_ERR_RUNTIME_ERROR, [&] {
    require(bytes >= executor->workspaceBytes && (bytes == 0 || workspace),
            "the workspace is too small");
    executor->workspace = workspace;
    enqueue(stream, *executor);
  });
  Lock lock;
  if (!executor->isRepeatable)
    delete executor;
  return code;
}

/// The frame of a call that gives a descriptor, or null.
template <typename Descriptor, typename Fill>
static Descriptor *create(const char *name, Fill fill) {
  Descriptor *made = nullptr;
  guard(name, 0, [&] { fill(*(made = new Descriptor())); });
  return made;
}

template <typename Object>
static int destroy(const Object *object) {
  Lock lock;
  delete object;
  return 0;
}

extern "C" {

aclTensor *aclCreateTensor(const int64_t *shape, uint64_t rank,
                           aclDataType type, const int64_t *strides,
                           int64_t offset, aclFormat format,
                           const int64_t *storageShape, uint64_t storageRank,
                           void *data) {
  return create<aclTensor>(__func__, [&](aclTensor &tensor) {
    tensor.type = type;
    tensor.format = format;
    tensor.shape.assign(shape, shape + rank);
    tensor.strides.assign(strides, strides + rank);
    tensor.data = static_cast<char *>(data) + offset * bitsOf(type) / 8;
    int64_t count = 1;
    for (uint64_t axis = 0; axis < storageRank; ++axis)
      count *= storageShape[axis];
    tensor.storageBytes = ((count - offset) * bitsOf(type) + 7) / 8;
  });
}

aclScalar *aclCreateScalar(void *value, aclDataType type) {
  return create<aclScalar>(__func__, [&](aclScalar &scalar) {
    scalar.value = read(type, value, 0);
    scalar.isFloat = type == ACL_FLOAT || type == ACL_FLOAT16;
  });
}

aclIntArray *aclCreateIntArray(const int64_t *values, uint64_t count) {
  return create<aclIntArray>(__func__, [&](aclIntArray &array) {
    array.values.assign(values, values + count);
  });
}

aclTensorList *aclCreateTensorList(const Tensor *tensors, uint64_t count) {
  return create<aclTensorList>(__func__, [&](aclTensorList &list) {
    list.tensors.assign(tensors, tensors + count);
  });
}

int aclDestroyTensor(Tensor tensor) { return destroy(tensor); }
int aclDestroyScalar(Scalar scalar) { return destroy(scalar); }
int aclDestroyIntArray(Ints array) { return destroy(array); }

int aclDestroyTensorList(List list) {
  for (Tensor tensor : list->tensors)
    destroy(tensor);
  return destroy(list);
}

int aclSetAclOpExecutorRepeatable(aclOpExecutor *executor) {
  executor->isRepeatable = executor->mayRepeat;
  return executor->isRepeatable
             ? 0
             : report(__func__, {ACLNN_ERR_INNER, "it cannot be repeated"});
}

int aclDestroyAclOpExecutor(aclOpExecutor *executor) {
  return destroy(executor);
}

} // extern "C"
