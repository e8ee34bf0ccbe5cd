//===- Moe.cpp - Mixtures of experts on the grouped matmul ----------------===//

#include "Ascend/Layer.h"
#include "Common/MoeChecks.h"

using namespace qrt;
using namespace qrt::ascend;

/// The experts of one grouped matmul. It bounds the copy of their weights.
static constexpr int64_t kLargestStack = 32;

namespace {
/// The rows of a call, sorted by expert, with those that have none at the end.
class Mixture {
public:
  explicit Mixture(const MoeCall &call) : call(call), rows(call.rows()) {}

  qrt_status route(Context &context);
  void run(Queue &queue) const;

private:
  const Layer &expert(int64_t index) const { return call.expert<Layer>(index); }
  /// Of the chosen expert in this slot.
  Range rowsOf(int64_t slot) const {
    return {starts[chosen[slot]], starts[chosen[slot] + 1]};
  }
  bool canGroup() const;
  void runGrouped(Queue &queue, Range slots, const View &counts,
                  const Operands &sorted) const;

  const MoeCall &call;
  int64_t rows;
  /// For the device: each sorted row's source, each row's sorted place, and the
  /// row count of each slot.
  int64_t *table = nullptr;
  /// The experts that have rows, by slot, and where each expert's rows start.
  int64_t *chosen = nullptr, *starts = nullptr;
  int64_t slotCount = 0;
};
} // namespace

qrt_status Mixture::route(Context &context) {
  int64_t count = call.count;
  QRT_TRY(context.routes.reserveZeros(context, (2 * rows + 3 * count + 2) *
                                                   sizeof(int64_t)));
  table = context.routes.data<int64_t>();
  int64_t *sources = table, *places = sources + rows, *counts = places + rows;
  chosen = counts + count;
  starts = chosen + count;

  // `places` holds the choices at first. Measuring sends all rows to expert 0.
  QRT_TRY(context.download(places, call.choices->data, rows * sizeof(int64_t)));
  QRT_TRY(sortRows(context, call, places, starts, sources));
  for (int64_t row = 0, next = starts[count]; row < rows; ++row)
    if (places[row] == kNoExpert)
      sources[next++] = row;
  for (int64_t place = 0; place < rows; ++place)
    places[sources[place]] = place;
  for (int64_t index = 0; index < count; ++index)
    if (int64_t size = starts[index + 1] - starts[index]) {
      chosen[slotCount] = index;
      counts[slotCount++] = size;
    }
  return QRT_OK;
}

bool Mixture::canGroup() const {
  for (int64_t index = 0; index < call.count; ++index)
    if (!expert(index).isOneProduct())
      return false;
  return cann().groupedMatmul.plan;
}

void Mixture::runGrouped(Queue &queue, Range slots, const View &counts,
                         const Operands &sorted) const {
  Queue::Scope scope(queue);
  int64_t columns = expert(0).columns(), depth = expert(0).depth;
  Range range = {rowsOf(slots.begin).begin, rowsOf(slots.end - 1).end};
  // These have the size of any routing, so that another one allocates nothing.
  View sums = queue.temporaryLike(sorted.output, Type::I32);
  View stack = queue.temporary(
      Type::I8, {std::min({rows, call.count, kLargestStack}), columns, depth});

  // CANN takes integer experts only as one tensor.
  for (int64_t slot = slots.begin; slot < slots.end; ++slot)
    queue.copy(
        stack.slice(0, {slot - slots.begin, slot - slots.begin + 1}),
        View(expert(chosen[slot]).weights, Type::I8, {1, columns, depth}));
  constexpr int kOneOutput = 2, kSplitsRows = 0, kListsCounts = 1,
                kNoActivation = 0;
  queue.call(cann().groupedMatmul, ListOf{sorted.input.slice(0, range)},
             ListOf{stack.slice(0, {0, slots.size()}).permute({0, 2, 1})},
             nullptr, nullptr, nullptr, nullptr, nullptr, nullptr,
             counts.slice(0, slots), nullptr, nullptr, nullptr, kOneOutput,
             kSplitsRows, kListsCounts, kNoActivation,
             ListOf{sums.slice(0, range)}, nullptr, nullptr);

  for (int64_t slot = slots.begin; slot < slots.end; ++slot) {
    const Layer &layer = expert(chosen[slot]);
    View own = sums.slice(0, rowsOf(slot));
    if (View corrections = layer.perColumn(layer.corrections, Type::I32))
      queue.add(own, corrections);
    finishSums(queue, layer, own, sorted.rows(rowsOf(slot)));
  }
}

void Mixture::run(Queue &queue) const {
  Operands operands = makeOperands({call.input, call.rowScales, nullptr,
                                    nullptr, call.output, expert(0).spec},
                                   rows);
  View onDevice = queue.upload(table, 2 * rows + call.count);
  auto sort = [&](const View &view) {
    if (!view || view.size() == 0)
      return view;
    View result = queue.temporaryLike(view, view.type);
    queue.call(cann().indexSelect, view, 0, onDevice.part(0, {rows}), result);
    return result;
  };
  Operands sorted = {sort(operands.input), sort(operands.rowScales), View(),
                     queue.temporaryLike(operands.output, Type::F32)};
  queue.fill(sorted.output.slice(0, {starts[call.count], rows}), 0);
  if (canGroup())
    forEachTile(slotCount, kLargestStack, [&](Range slots) {
      runGrouped(queue, slots, onDevice.part(2 * rows, {slotCount}), sorted);
    });
  else
    for (int64_t slot = 0; slot < slotCount; ++slot) {
      Queue::Scope scope(queue);
      const Layer &layer = expert(chosen[slot]);
      if (layer.spec.kind == LayerSpec::Kind::Packed)
        queuePacked(queue, layer, call.packed, View(),
                    sorted.rows(rowsOf(slot)));
      else
        queueLinear(queue, layer, sorted.rows(rowsOf(slot)));
    }
  queue.call(cann().indexSelect, sorted.output, 0, onDevice.part(rows, {rows}),
             operands.output);
}

qrt_status qrt_ascend_moe(qrt_context *handle, const qrt_layer *const *experts,
                          int64_t count, const qrt_linear_desc *desc,
                          const qrt_tensor *input, const qrt_tensor *rowScales,
                          const qrt_tensor *choices, const qrt_tensor *output) {
  auto body = [&](Context &context, const Checker &check) -> qrt_status {
    MoeCall call = {experts, count, input, rowScales, choices, output};
    QRT_TRY(checkMoe(check, desc, call));
    if (call.packed.kind == LayerSpec::Kind::Packed) {
      QRT_TRY(requireInput(context, call.packed, QRT_F32));
      QRT_TRY(context.turnOnDeterminism());
    }
    Mixture mixture(call);
    QRT_TRY(mixture.route(context));
    if (countElements(*output) == 0)
      return QRT_OK;
    return Queue::run(context, [&](Queue &queue) { mixture.run(queue); });
  };
  return runCall<Context>(handle, "moe", body);
}
