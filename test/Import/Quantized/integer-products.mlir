// Integer products become f32 ones on dequantized operands, with stock MLIR's
// results. Preparing again changes only the order of the constants.
// RUN: quant-opt %s --quant-prepare -o %t.mlir && FileCheck %s < %t.mlir
// RUN: quant-opt %t.mlir --quant-prepare | diff %t.mlir -
// RUN: %python %integration/support/upstream.py %s %t | FileCheck %s --check-prefix=NUMBERS
// NUMBERS-COUNT-10: agrees

#id2 = affine_map<(i, j) -> (i, j)>
#id4 = affine_map<(i, j, k, l) -> (i, j, k, l)>
#column = affine_map<(i, j) -> (j)>
#second = affine_map<(i, j, k, l) -> (j)>

// The codes of x / 0.02 + 3.
func.func private @quantize(%x: tensor<4x6xf32>) -> tensor<4x6xi8> {
  %scale = arith.constant dense<0.02> : tensor<4x6xf32>
  %zero = arith.constant dense<3.0> : tensor<4x6xf32>
  %low = arith.constant dense<-128.0> : tensor<4x6xf32>
  %high = arith.constant dense<127.0> : tensor<4x6xf32>
  %0 = arith.divf %x, %scale : tensor<4x6xf32>
  %1 = math.roundeven %0 : tensor<4x6xf32>
  %2 = arith.addf %1, %zero : tensor<4x6xf32>
  %3 = arith.maximumf %2, %low : tensor<4x6xf32>
  %4 = arith.minimumf %3, %high : tensor<4x6xf32>
  %5 = arith.fptosi %4 : tensor<4x6xf32> to tensor<4x6xi8>
  return %5 : tensor<4x6xi8>
}

// The input keeps its scale, and the weight takes the rest, by channel. A bias
// that is added afterwards becomes the init.
// CHECK-LABEL: func @linear
// CHECK:      %[[Q:.+]] = qgraph.quantize %arg0, %[[S:.+]], %[[Z:.+]] to
// CHECK:      qgraph.dequantize %[[Q]], %[[S]], %[[Z]]
// CHECK:      %[[WS:.+]] = arith.constant dense<[5.000000e-01, 2.500000e-01]>
// CHECK:      qgraph.dequantize %{{.+}}, %[[WS]], %{{.+}} axes [1]
// CHECK:      %[[BIAS:.+]] = arith.constant dense<[700, -90]> : tensor<2xi32>
// CHECK:      qgraph.dequantize %[[BIAS]]
// CHECK:      %[[Y:.+]] = linalg.generic {{.*}}"linear_0"
// CHECK:      return %[[Y]]
func.func @linear(%x: tensor<4x6xf32>) -> tensor<4x2xf32> {
  %q = call @quantize(%x) : (tensor<4x6xf32>) -> tensor<4x6xi8>
  %w = arith.constant dense<[[1, -128], [127, 4], [5, 6], [-7, 8], [9, 90], [11, -12]]> : tensor<6x2xi8>
  %bias = arith.constant dense<[700, -90]> : tensor<2xi32>
  %scales = arith.constant dense<[0.01, 0.005]> : tensor<2xf32>
  %zx = arith.constant 3 : i32
  %zw = arith.constant -2 : i32
  %zeros = arith.constant dense<0> : tensor<4x2xi32>
  %0 = linalg.quantized_matmul ins(%q, %w, %zx, %zw : tensor<4x6xi8>, tensor<6x2xi8>, i32, i32)
      outs(%zeros : tensor<4x2xi32>) -> tensor<4x2xi32>
  %1 = linalg.generic {indexing_maps = [#column, #id2, #id2], iterator_types = ["parallel", "parallel"]}
      ins(%bias, %0 : tensor<2xi32>, tensor<4x2xi32>) outs(%zeros : tensor<4x2xi32>) {
  ^bb0(%b: i32, %a: i32, %out: i32):
    %sum = arith.addi %b, %a : i32
    linalg.yield %sum : i32
  } -> tensor<4x2xi32>
  %e = tensor.empty() : tensor<4x2xf32>
  %2 = linalg.generic {indexing_maps = [#id2, #column, #id2], iterator_types = ["parallel", "parallel"]}
      ins(%1, %scales : tensor<4x2xi32>, tensor<2xf32>) outs(%e : tensor<4x2xf32>) {
  ^bb0(%a: i32, %s: f32, %out: f32):
    %f = arith.sitofp %a : i32 to f32
    %y = arith.mulf %s, %f : f32
    linalg.yield %y : f32
  } -> tensor<4x2xf32>
  return %2 : tensor<4x2xf32>
}

// The bias and the scaling share one generic.
// CHECK-LABEL: func @fused_epilogue
// CHECK-NOT:  arith.fptosi
// CHECK-NOT:  arith.sitofp
// CHECK:      return
func.func @fused_epilogue(%x: tensor<4x6xf32>) -> tensor<4x2xf32> {
  %q = call @quantize(%x) : (tensor<4x6xf32>) -> tensor<4x6xi8>
  %w = arith.constant dense<[[1, -128], [127, 4], [5, 6], [-7, 8], [9, 90], [11, -12]]> : tensor<6x2xi8>
  %bias = arith.constant dense<[700, -90]> : tensor<2xi32>
  %s = arith.constant 0.001 : f32
  %zeros = arith.constant dense<0> : tensor<4x2xi32>
  %0 = linalg.matmul ins(%q, %w : tensor<4x6xi8>, tensor<6x2xi8>)
      outs(%zeros : tensor<4x2xi32>) -> tensor<4x2xi32>
  %e = tensor.empty() : tensor<4x2xf32>
  %1 = linalg.generic {indexing_maps = [#id2, #column, #id2], iterator_types = ["parallel", "parallel"]}
      ins(%0, %bias : tensor<4x2xi32>, tensor<2xi32>) outs(%e : tensor<4x2xf32>) {
  ^bb0(%a: i32, %b: i32, %out: f32):
    %sum = arith.addi %a, %b : i32
    %f = arith.sitofp %sum : i32 to f32
    %y = arith.mulf %f, %s : f32
    %t = math.tanh %y : f32
    linalg.yield %t : f32
  } -> tensor<4x2xf32>
  return %1 : tensor<4x2xf32>
}

// Two activations keep their own scales.
// CHECK-LABEL: func @matmul
// CHECK:      qgraph.quantize %arg0, %[[S:.+]], %{{.+}} to
// CHECK:      qgraph.dequantize %{{.+}}, %[[S]], %
// CHECK:      qgraph.dequantize %{{.+}}, %[[S]], %
// CHECK:      "matmul_0"
// CHECK-NOT:  qgraph.dequantize
func.func @matmul(%x: tensor<4x6xf32>, %y: tensor<4x6xf32>) -> tensor<4x4xf32> {
  %p = call @quantize(%x) : (tensor<4x6xf32>) -> tensor<4x6xi8>
  %q = call @quantize(%y) : (tensor<4x6xf32>) -> tensor<4x6xi8>
  %e = tensor.empty() : tensor<6x4xi8>
  %t = linalg.transpose ins(%q : tensor<4x6xi8>) outs(%e : tensor<6x4xi8>) permutation = [1, 0]
  %z = arith.constant 3 : i32
  %zeros = arith.constant dense<0> : tensor<4x4xi32>
  %scale = arith.constant dense<4.0e-4> : tensor<4x4xf32>
  %0 = linalg.quantized_matmul ins(%p, %t, %z, %z : tensor<4x6xi8>, tensor<6x4xi8>, i32, i32)
      outs(%zeros : tensor<4x4xi32>) -> tensor<4x4xi32>
  %1 = arith.sitofp %0 : tensor<4x4xi32> to tensor<4x4xf32>
  %2 = arith.mulf %1, %scale : tensor<4x4xf32>
  return %2 : tensor<4x4xf32>
}

// Unsigned codes with their sign flipped, padded with the zero point and
// transposed, as torch-mlir has them. The scales follow the channels back
// through the transpose.
// CHECK-LABEL: func @depthwise
// CHECK-NOT:  arith.addi
// CHECK:      %[[X:.+]] = qgraph.dequantize {{.*}}is_unsigned{{.*}} -> tensor<1x3x4x2xf32>
// CHECK:      tensor.pad %[[X]] low[0, 1, 0, 0] high[0, 0, 1, 0]
// CHECK:      qgraph.dequantize {{.*}} axes [2]
// CHECK:      "conv2d_0"
// CHECK:      %[[Y:.+]] = linalg.transpose
// CHECK-NEXT: return %[[Y]]
func.func @depthwise(%x: tensor<4x6xf32>) -> tensor<1x2x3x4xf32> {
  %q = call @quantize(%x) : (tensor<4x6xf32>) -> tensor<4x6xi8>
  %flat = tensor.collapse_shape %q [[0, 1]] : tensor<4x6xi8> into tensor<24xi8>
  %image = tensor.expand_shape %flat [[0, 1, 2, 3]] output_shape [1, 2, 3, 4] : tensor<24xi8> into tensor<1x2x3x4xi8>
  %half = arith.constant -128 : i8
  %e0 = tensor.empty() : tensor<1x2x3x4xi8>
  %flipped = linalg.generic {indexing_maps = [#id4, #id4], iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
      ins(%image : tensor<1x2x3x4xi8>) outs(%e0 : tensor<1x2x3x4xi8>) {
  ^bb0(%a: i8, %out: i8):
    %b = arith.addi %a, %half : i8
    linalg.yield %b : i8
  } -> tensor<1x2x3x4xi8>
  %filler = arith.constant 5 : i8
  %padded = tensor.pad %flipped low[0, 0, 1, 0] high[0, 0, 0, 1] {
  ^bb0(%i: index, %j: index, %k: index, %l: index):
    tensor.yield %filler : i8
  } : tensor<1x2x3x4xi8> to tensor<1x2x4x5xi8>
  %e1 = tensor.empty() : tensor<1x4x5x2xi8>
  %t = linalg.transpose ins(%padded : tensor<1x2x4x5xi8>) outs(%e1 : tensor<1x4x5x2xi8>) permutation = [0, 2, 3, 1]
  %w = arith.constant dense<[[[1, -2], [30, 4]], [[-5, 60], [7, 8]]]> : tensor<2x2x2xi8>
  %bias = arith.constant dense<[700, -90]> : tensor<2xi32>
  %e2 = tensor.empty() : tensor<1x3x4x2xi32>
  %init = linalg.broadcast ins(%bias : tensor<2xi32>) outs(%e2 : tensor<1x3x4x2xi32>) dimensions = [0, 1, 2]
  %zx = arith.constant 5 : i32
  %zw = arith.constant 0 : i32
  %0 = linalg.depthwise_conv_2d_nhwc_hwc_q ins(%t, %w, %zx, %zw : tensor<1x4x5x2xi8>, tensor<2x2x2xi8>, i32, i32)
      outs(%init : tensor<1x3x4x2xi32>) -> tensor<1x3x4x2xi32>
  %e3 = tensor.empty() : tensor<1x2x3x4xi32>
  %1 = linalg.transpose ins(%0 : tensor<1x3x4x2xi32>) outs(%e3 : tensor<1x2x3x4xi32>) permutation = [0, 3, 1, 2]
  %scales = arith.constant dense<[0.01, 0.005]> : tensor<2xf32>
  %e4 = tensor.empty() : tensor<1x2x3x4xf32>
  %2 = linalg.generic {indexing_maps = [#id4, #second, #id4], iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
      ins(%1, %scales : tensor<1x2x3x4xi32>, tensor<2xf32>) outs(%e4 : tensor<1x2x3x4xf32>) {
  ^bb0(%a: i32, %s: f32, %out: f32):
    %f = arith.sitofp %a : i32 to f32
    %y = arith.mulf %f, %s : f32
    linalg.yield %y : f32
  } -> tensor<1x2x3x4xf32>
  return %2 : tensor<1x2x3x4xf32>
}

// A scale for each row is no scale of a weight, so it stays after the product.
// CHECK-LABEL: func @row_scales
// CHECK:      arith.fptosi
// CHECK:      qgraph.dequantize {{.*}} axes [0] : (tensor<4x4xi32>
func.func @row_scales(%x: tensor<4x6xf32>) -> tensor<4x4xf32> {
  %q = call @quantize(%x) : (tensor<4x6xf32>) -> tensor<4x6xi8>
  %w = arith.constant dense<-100> : tensor<6x4xi8>
  %zeros = arith.constant dense<0> : tensor<4x4xi32>
  %0 = linalg.matmul {cast = #linalg.type_fn<cast_unsigned>} ins(%q, %w : tensor<4x6xi8>, tensor<6x4xi8>)
      outs(%zeros : tensor<4x4xi32>) -> tensor<4x4xi32>
  %scales = arith.constant dense<[0.1, 0.2, 0.3, 0.4]> : tensor<4xf32>
  %e = tensor.empty() : tensor<4x4xf32>
  %s = linalg.broadcast ins(%scales : tensor<4xf32>) outs(%e : tensor<4x4xf32>) dimensions = [1]
  %1 = arith.sitofp %0 : tensor<4x4xi32> to tensor<4x4xf32>
  %2 = arith.mulf %1, %s : tensor<4x4xf32>
  return %2 : tensor<4x4xf32>
}

// The weight is on the left, and the init is data.
// CHECK-LABEL: func @accumulates
// CHECK:      qgraph.dequantize %arg1
// CHECK:      "linear_{{.}}"
func.func @accumulates(%x: tensor<3x4xi32>, %init: tensor<2x4xi32>) -> tensor<2x4xf32> {
  %q = arith.trunci %x : tensor<3x4xi32> to tensor<3x4xi8>
  %w = arith.constant dense<[[1, -128, 3], [127, 4, -5]]> : tensor<2x3xi8>
  %0 = linalg.matmul ins(%w, %q : tensor<2x3xi8>, tensor<3x4xi8>)
      outs(%init : tensor<2x4xi32>) -> tensor<2x4xi32>
  %1 = arith.sitofp %0 : tensor<2x4xi32> to tensor<2x4xf32>
  return %1 : tensor<2x4xf32>
}

// A weight that is broadcast over a dynamic batch is dequantized as stored.
// CHECK-LABEL: func @dynamic_batch
// CHECK:      %[[W:.+]] = qgraph.dequantize {{.*}} -> tensor<3x2xf32>
// CHECK:      linalg.broadcast ins(%[[W]]
// CHECK:      "linear_{{.}}"
func.func @dynamic_batch(%x: tensor<?x1x3xi32>) -> tensor<?x1x2xf32> {
  %c0 = arith.constant 0 : index
  %batch = tensor.dim %x, %c0 : tensor<?x1x3xi32>
  %q = arith.trunci %x : tensor<?x1x3xi32> to tensor<?x1x3xi8>
  %w = arith.constant dense<[[1, -128], [3, 127], [4, -5]]> : tensor<3x2xi8>
  %e0 = tensor.empty(%batch) : tensor<?x3x2xi8>
  %all = linalg.broadcast ins(%w : tensor<3x2xi8>) outs(%e0 : tensor<?x3x2xi8>) dimensions = [0]
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %e1 = tensor.empty(%batch) : tensor<?x1x2xi32>
  %zeros = linalg.fill ins(%zero : i32) outs(%e1 : tensor<?x1x2xi32>) -> tensor<?x1x2xi32>
  %0 = linalg.quantized_batch_matmul ins(%q, %all, %one, %zero : tensor<?x1x3xi8>, tensor<?x3x2xi8>, i32, i32)
      outs(%zeros : tensor<?x1x2xi32>) -> tensor<?x1x2xi32>
  %1 = arith.sitofp %0 : tensor<?x1x2xi32> to tensor<?x1x2xf32>
  return %1 : tensor<?x1x2xf32>
}

// A product of wider integers would not be exact in f32.
// CHECK-LABEL: func @wide
// CHECK-NOT:  qgraph
// CHECK:      linalg.matmul
func.func @wide(%x: tensor<4x2xi32>) -> tensor<4x2xf32> {
  %q = arith.trunci %x : tensor<4x2xi32> to tensor<4x2xi16>
  %w = arith.constant dense<[[1, -30000], [127, 4]]> : tensor<2x2xi16>
  %zeros = arith.constant dense<0> : tensor<4x2xi32>
  %0 = linalg.matmul ins(%q, %w : tensor<4x2xi16>, tensor<2x2xi16>)
      outs(%zeros : tensor<4x2xi32>) -> tensor<4x2xi32>
  %1 = arith.sitofp %0 : tensor<4x2xi32> to tensor<4x2xf32>
  return %1 : tensor<4x2xf32>
}

// TOSA rescales with integers, so the sums return to i32. Its quantize adds an odd
// zero point before rounding, which ours cannot, so that arithmetic stays.
// CHECK-LABEL: func @tosa_rescale
// CHECK:      arith.fptosi %{{.+}} : f32 to i8
// CHECK:      %[[X:.+]] = qgraph.dequantize
// CHECK:      tensor.pad %[[X]]
// CHECK:      "conv2d_1"
// CHECK:      arith.fptosi %{{.+}} : f32 to i32
// CHECK:      arith.shrsi
// CHECK:      %[[Y:.+]] = qgraph.dequantize
// CHECK-NEXT: return %[[Y]]
func.func @tosa_rescale(%x: tensor<1x4x4x2xf32>) -> tensor<1x4x4x2xf32> {
  %zero = "tosa.const"() {values = dense<0> : tensor<1xi8>} : () -> tensor<1xi8>
  %three = "tosa.const"() {values = dense<3> : tensor<1xi8>} : () -> tensor<1xi8>
  %twenty = "tosa.const"() {values = dense<20.0> : tensor<1x1x1x1xf32>} : () -> tensor<1x1x1x1xf32>
  %shift = "tosa.const"() {values = dense<3.0> : tensor<1x1x1x1xf32>} : () -> tensor<1x1x1x1xf32>
  %0 = tosa.mul %x, %twenty, %zero : (tensor<1x4x4x2xf32>, tensor<1x1x1x1xf32>, tensor<1xi8>) -> tensor<1x4x4x2xf32>
  %1 = tosa.add %0, %shift : (tensor<1x4x4x2xf32>, tensor<1x1x1x1xf32>) -> tensor<1x4x4x2xf32>
  %2 = tosa.cast %1 : (tensor<1x4x4x2xf32>) -> tensor<1x4x4x2xi8>
  %w = "tosa.const"() {values = dense<[[[[1, -2], [30, 4]]], [[[-5, 60], [7, 8]]]]> : tensor<2x1x2x2xi8>} : () -> tensor<2x1x2x2xi8>
  %bias = "tosa.const"() {values = dense<[700, -90]> : tensor<2xi32>} : () -> tensor<2xi32>
  %3 = tosa.conv2d %2, %w, %bias, %three, %zero {acc_type = i32, pad = array<i64: 0, 0, 1, 0>, stride = array<i64: 1, 1>, dilation = array<i64: 1, 1>}
      : (tensor<1x4x4x2xi8>, tensor<2x1x2x2xi8>, tensor<2xi32>, tensor<1xi8>, tensor<1xi8>) -> tensor<1x4x4x2xi32>
  %factor = "tosa.const"() {values = dense<1073741824> : tensor<1xi32>} : () -> tensor<1xi32>
  %bits = "tosa.const"() {values = dense<35> : tensor<1xi8>} : () -> tensor<1xi8>
  %none = "tosa.const"() {values = dense<0> : tensor<1xi32>} : () -> tensor<1xi32>
  %4 = tosa.rescale %3, %factor, %bits, %none, %three {scale32 = true, rounding_mode = SINGLE_ROUND, per_channel = false, input_unsigned = false, output_unsigned = false}
      : (tensor<1x4x4x2xi32>, tensor<1xi32>, tensor<1xi8>, tensor<1xi32>, tensor<1xi8>) -> tensor<1x4x4x2xi8>
  %5 = tosa.cast %4 : (tensor<1x4x4x2xi8>) -> tensor<1x4x4x2xf32>
  %6 = tosa.sub %5, %shift : (tensor<1x4x4x2xf32>, tensor<1x1x1x1xf32>) -> tensor<1x4x4x2xf32>
  %7 = tosa.mul %6, %twenty, %zero : (tensor<1x4x4x2xf32>, tensor<1x1x1x1xf32>, tensor<1xi8>) -> tensor<1x4x4x2xf32>
  return %7 : tensor<1x4x4x2xf32>
}

// TFLite may add the zero point between two saturating casts.
// CHECK-LABEL: func @tosa_casts
// CHECK:      qgraph.quantize %arg0, %{{.+}}, %{{.+}} to [-128, 127]
// CHECK-NOT:  arith.fptosi
func.func @tosa_casts(%x: tensor<9xf32>) -> tensor<9xf32> {
  %zero = "tosa.const"() {values = dense<0> : tensor<1xi8>} : () -> tensor<1xi8>
  %factor = "tosa.const"() {values = dense<100.0> : tensor<1xf32>} : () -> tensor<1xf32>
  %shift = "tosa.const"() {values = dense<-5> : tensor<1xi32>} : () -> tensor<1xi32>
  %0 = tosa.mul %x, %factor, %zero : (tensor<9xf32>, tensor<1xf32>, tensor<1xi8>) -> tensor<9xf32>
  %1 = tosa.cast %0 : (tensor<9xf32>) -> tensor<9xi32>
  %2 = tosa.add %1, %shift : (tensor<9xi32>, tensor<1xi32>) -> tensor<9xi32>
  %3 = tosa.clamp %2 {min_val = -128 : i32, max_val = 127 : i32} : (tensor<9xi32>) -> tensor<9xi32>
  %4 = tosa.cast %3 : (tensor<9xi32>) -> tensor<9xi8>
  %5 = tosa.cast %4 : (tensor<9xi8>) -> tensor<9xf32>
  return %5 : tensor<9xf32>
}
