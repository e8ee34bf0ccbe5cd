// An int8 layer for the runtime, then a softmax for a generated kernel.
func.func @main(%x: tensor<4x8xf32>) -> tensor<4x6xf32> {
  %zero = arith.constant 0.0 : f32
  %w = arith.constant dense<[
    [1.75, 0.75, 0.0, -1.0, -1.0, -2.25],
    [-2.0, -2.25, -1.5, 1.5, 0.75, 2.0],
    [0.0, 0.5, 2.25, 1.0, 0.75, 0.25],
    [0.25, 2.0, -1.0, 1.5, 0.75, -2.25],
    [-0.5, 1.75, 0.25, -2.25, 1.25, 1.0],
    [1.75, -1.5, -2.0, 1.75, -2.25, 0.25],
    [-2.0, -1.0, 0.0, -0.25, -0.5, -2.25],
    [-2.25, -1.75, -2.25, 0.75, 0.0, 0.75]]> : tensor<8x6xf32>
  %empty = tensor.empty() : tensor<4x6xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<4x6xf32>) -> tensor<4x6xf32>
  %y = linalg.matmul ins(%x, %w : tensor<4x8xf32>, tensor<8x6xf32>) outs(%zeros : tensor<4x6xf32>) -> tensor<4x6xf32>
  %p = linalg.softmax dimension(1) ins(%y : tensor<4x6xf32>) outs(%empty : tensor<4x6xf32>) -> tensor<4x6xf32>
  return %p : tensor<4x6xf32>
}
