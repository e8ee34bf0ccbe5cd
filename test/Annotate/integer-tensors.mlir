// RUN: quant-opt %s --quant-prepare --quant-annotate | FileCheck %s --implicit-check-not=qgraph.annotate

// Indices pass through the same kinds of ops as activations do, but only the
// float table that they index is annotated.
// CHECK: qgraph.annotate %{{.+}} as "embedding_0.weight"{{.*}} : tensor<3x2xf32>
func.func @main(%a: tensor<2xi32>, %b: tensor<2xi32>) -> tensor<4x2xf32> {
  %c0 = arith.constant 0 : i32
  %product = arith.muli %a, %b : tensor<2xi32>
  %difference = arith.subi %product, %b : tensor<2xi32>
  %joined = tensor.concat dim(0) %a, %difference : (tensor<2xi32>, tensor<2xi32>) -> tensor<4xi32>
  %part = tensor.extract_slice %joined[1] [3] [1] : tensor<4xi32> to tensor<3xi32>
  %ids = tensor.pad %part low[0] high[1] {
  ^bb0(%i: index):
    tensor.yield %c0 : i32
  } : tensor<3xi32> to tensor<4xi32>
  %table = arith.constant dense<[[0.5, -0.2], [0.3, 0.8], [-0.4, 0.2]]> : tensor<3x2xf32>
  %init = tensor.empty() : tensor<4x2xf32>
  %y = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i, j)>],
      iterator_types = ["parallel", "parallel"]} ins(%ids : tensor<4xi32>) outs(%init : tensor<4x2xf32>) {
  ^bb0(%id: i32, %out: f32):
    %row = arith.index_cast %id : i32 to index
    %column = linalg.index 1 : index
    %element = tensor.extract %table[%row, %column] : tensor<3x2xf32>
    linalg.yield %element : f32
  } -> tensor<4x2xf32>
  return %y : tensor<4x2xf32>
}
