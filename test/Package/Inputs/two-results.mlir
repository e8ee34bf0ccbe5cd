// The second result of toy.signs is read only after ten more layers.
!t = tensor<8x4xf32>
!w = tensor<4x4xf32>
!b = tensor<4xf32>

func.func @main(%x: !t) -> (!t, !t) {
  %w = arith.constant dense<[[0.0, 1.0, 0.0, 0.0], [0.0, 0.0, 1.0, 0.0],
                             [0.0, 0.0, 0.0, 1.0], [1.0, 0.0, 0.0, 0.0]]> : !w
  %b = arith.constant dense<0.0> : !b
  %0, %negative = "toy.signs"(%x) : (!t) -> (!t, !t)
  %1 = "toy.dense"(%0, %w, %b) : (!t, !w, !b) -> !t
  %2 = "toy.dense"(%1, %w, %b) : (!t, !w, !b) -> !t
  %3 = "toy.dense"(%2, %w, %b) : (!t, !w, !b) -> !t
  %4 = "toy.dense"(%3, %w, %b) : (!t, !w, !b) -> !t
  %5 = "toy.dense"(%4, %w, %b) : (!t, !w, !b) -> !t
  %6 = "toy.dense"(%5, %w, %b) : (!t, !w, !b) -> !t
  %7 = "toy.dense"(%6, %w, %b) : (!t, !w, !b) -> !t
  %8 = "toy.dense"(%7, %w, %b) : (!t, !w, !b) -> !t
  %9 = "toy.dense"(%8, %w, %b) : (!t, !w, !b) -> !t
  %10 = "toy.dense"(%9, %w, %b) : (!t, !w, !b) -> !t
  %11 = "toy.dense"(%negative, %w, %b) : (!t, !w, !b) -> !t
  return %10, %11 : !t, !t
}
