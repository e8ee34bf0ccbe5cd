// min(x * w + 1, limits): a layer that is repacked, and a constant that runs read.
func.func @main(%x: tensor<?x2xf32> {qgraph.name = "x"}) -> tensor<?x3xf32> {
  %w = arith.constant dense<[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]> : tensor<2x3xf32>
  %limits = arith.constant dense<[100.0, 200.0, 300.0]> : tensor<3xf32>
  %c0 = arith.constant 0 : index
  %one = arith.constant 1.0 : f32
  %rows = tensor.dim %x, %c0 : tensor<?x2xf32>
  %empty = tensor.empty(%rows) : tensor<?x3xf32>
  %ones = linalg.fill ins(%one : f32) outs(%empty : tensor<?x3xf32>) -> tensor<?x3xf32>
  %y = linalg.matmul ins(%x, %w : tensor<?x2xf32>, tensor<2x3xf32>) outs(%ones : tensor<?x3xf32>) -> tensor<?x3xf32>
  %wide = linalg.broadcast ins(%limits : tensor<3xf32>) outs(%empty : tensor<?x3xf32>) dimensions = [0]
  %limited = linalg.min ins(%y, %wide : tensor<?x3xf32>, tensor<?x3xf32>) outs(%empty : tensor<?x3xf32>) -> tensor<?x3xf32>
  return %limited : tensor<?x3xf32>
}
