//===- View.h - A strided array on the device -------------------*- C++ -*-===//

#ifndef QRT_ASCEND_VIEW_H
#define QRT_ASCEND_VIEW_H

#include "Ascend/Cann.h"

namespace qrt::ascend {

using Extents = std::initializer_list<int64_t>;

int64_t bitsOf(Type type);

struct View {
  static constexpr int kMaxRank = 5;

  /// An absent operand.
  View() = default;
  /// A dense row-major array.
  View(const void *data, Type type, Extents extents);
  View(const DeviceBuffer &buffer, Type type, Extents extents)
      : View(buffer.data(), type, extents) {}
  /// An optional tensor's elements, in another shape.
  View(const qrt_tensor *tensor, Extents extents);

  explicit operator bool() const { return rank != 0; }
  int64_t size() const;
  /// The elements from the first to the last, with the gaps.
  int64_t span() const;
  bool isDense() const;
  void *data() const { return reinterpret_cast<void *>(address); }

  /// A dense array that starts `offset` elements after this one.
  View part(int64_t offset, Extents extents) const;
  View reshape(Extents extents) const { return part(0, extents); }
  /// An absent view stays absent.
  View slice(int axis, Range range) const;
  /// Axis i of the result is axis order[i] of this.
  View permute(Extents order) const;
  View withFormat(Format other) const {
    View view = *this;
    view.format = other;
    return view;
  }

  /// Not a pointer, since a call is planned before it has memory.
  uintptr_t address = 0;
  Type type = Type::F32;
  Format format = Format::Plain;
  int rank = 0;
  int64_t shape[kMaxRank] = {};
  int64_t strides[kMaxRank] = {};
};

} // namespace qrt::ascend

#endif // QRT_ASCEND_VIEW_H
