!t = tensor<8x4xf32>

func.func @main(%x: !t) -> !t {
  %w = arith.constant dense<[[0.51, -0.23, 0.14, 0.92], [0.33, 0.81, -0.72, 0.11],
                             [-0.44, 0.27, 0.63, 0.35], [0.17, -0.12, 0.04, -0.05]]>
      : tensor<4x4xf32>
  %b = arith.constant dense<[0.1, -0.2, 0.3, 0.05]> : tensor<4xf32>
  %0 = "toy.dense"(%x, %w, %b) : (!t, tensor<4x4xf32>, tensor<4xf32>) -> !t
  %1 = "toy.leaky"(%0) : (!t) -> !t
  %2 = "toy.dense"(%1, %w, %b) : (!t, tensor<4x4xf32>, tensor<4xf32>) -> !t
  %3 = arith.addf %2, %1 : !t
  %4 = "toy.dense"(%3, %w, %b) : (!t, tensor<4x4xf32>, tensor<4xf32>) -> !t
  %5 = "toy.score"(%4) : (!t) -> !t
  return %5 : !t
}
