// RUN: quant-opt %s --quant-list-layers -o /dev/null | FileCheck %s --implicit-check-not=tensor

// CHECK: named add tensor<4xf32>, tensor<4xf32> -> tensor<4xf32>
func.func @named(%x: tensor<4xf32>, %r: tensor<4xf32>) -> tensor<4xf32> {
  %y_init = tensor.empty() : tensor<4xf32>
  %y = linalg.add ins(%x, %r : tensor<4xf32>, tensor<4xf32>)
      outs(%y_init : tensor<4xf32>) -> tensor<4xf32> loc("named")
  return %y : tensor<4xf32>
}

// CHECK: on_tensors add tensor<4xf32>, tensor<4xf32> -> tensor<4xf32>
func.func @on_tensors(%x: tensor<4xf32>, %r: tensor<4xf32>) -> tensor<4xf32> {
  %y = arith.addf %x, %r : tensor<4xf32> loc("on_tensors")
  return %y : tensor<4xf32>
}

// CHECK: unit_batch add tensor<1x4xf32>, tensor<1x4xf32> -> tensor<1x4xf32>
func.func @unit_batch(%x: tensor<1x4xf32>, %r: tensor<1x4xf32>) -> tensor<1x4xf32> {
  %y_init = tensor.empty() : tensor<1x4xf32>
  %y = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (0, j)>,
                       affine_map<(i, j) -> (0, j)>,
                       affine_map<(i, j) -> (i, j)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%x, %r : tensor<1x4xf32>, tensor<1x4xf32>) outs(%y_init : tensor<1x4xf32>) {
  ^bb0(%a: f32, %b: f32, %out: f32):
    %sum = arith.addf %b, %a : f32
    linalg.yield %sum : f32
  } -> tensor<1x4xf32> loc("unit_batch")
  return %y : tensor<1x4xf32>
}

// CHECK: select clamp tensor<4xf32> -> tensor<4xf32>
func.func @select(%x: tensor<4xf32>) -> tensor<4xf32> {
  %low = arith.constant 0.0 : f32
  %y_init = tensor.empty() : tensor<4xf32>
  %y = linalg.generic {
      indexing_maps = [affine_map<(i) -> (i)>,
                       affine_map<(i) -> (i)>],
      iterator_types = ["parallel"]}
      ins(%x : tensor<4xf32>) outs(%y_init : tensor<4xf32>) {
  ^bb0(%a: f32, %out: f32):
    %above = arith.cmpf ugt, %a, %low : f32
    %relu = arith.select %above, %a, %low : f32
    linalg.yield %relu : f32
  } -> tensor<4xf32> loc("select")
  return %y : tensor<4xf32>
}

// CHECK: maximum clamp tensor<4xf32> -> tensor<4xf32>
func.func @maximum(%x: tensor<4xf32>) -> tensor<4xf32> {
  %low = arith.constant dense<0.0> : tensor<4xf32>
  %y_init = tensor.empty() : tensor<4xf32>
  %y = linalg.max ins(%low, %x : tensor<4xf32>, tensor<4xf32>)
      outs(%y_init : tensor<4xf32>) -> tensor<4xf32> loc("maximum")
  return %y : tensor<4xf32>
}

// Two ops make one layer. The upper bound is a rank-0 f64 tensor.
// CHECK: relu6 clamp tensor<4xf32> -> tensor<4xf32>
func.func @relu6(%x: tensor<4xf32>) -> tensor<4xf32> {
  %low = arith.constant dense<0.0> : tensor<4xf32>
  %high = arith.constant dense<6.0> : tensor<f64>
  %r_init = tensor.empty() : tensor<4xf32>
  %r = linalg.max ins(%x, %low : tensor<4xf32>, tensor<4xf32>)
      outs(%r_init : tensor<4xf32>) -> tensor<4xf32> loc("relu6")
  %y_init = tensor.empty() : tensor<4xf32>
  %y = linalg.generic {
      indexing_maps = [affine_map<(i) -> (i)>,
                       affine_map<(i) -> ()>,
                       affine_map<(i) -> (i)>],
      iterator_types = ["parallel"]}
      ins(%r, %high : tensor<4xf32>, tensor<f64>) outs(%y_init : tensor<4xf32>) {
  ^bb0(%a: f32, %b: f64, %out: f32):
    %six = arith.truncf %b : f64 to f32
    %below = arith.cmpf olt, %a, %six : f32
    %min = arith.select %below, %a, %six : f32
    linalg.yield %min : f32
  } -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// CHECK: clampf clamp tensor<4xf32> -> tensor<4xf32>
func.func @clampf(%x: tensor<4xf32>) -> tensor<4xf32> {
  %low = arith.constant -1.0 : f32
  %high = arith.constant 1.0 : f32
  %y_init = tensor.empty() : tensor<4xf32>
  %y = linalg.generic {
      indexing_maps = [affine_map<(i) -> (i)>,
                       affine_map<(i) -> (i)>],
      iterator_types = ["parallel"]}
      ins(%x : tensor<4xf32>) outs(%y_init : tensor<4xf32>) {
  ^bb0(%a: f32, %out: f32):
    %clamped = math.clampf %a to [%low, %high] : f32
    linalg.yield %clamped : f32
  } -> tensor<4xf32> loc("clampf")
  return %y : tensor<4xf32>
}
