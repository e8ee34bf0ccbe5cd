// Ops that no layer covers run as generated code, with stock MLIR's results.
// RUN: %python %integration/support/upstream.py %s %t | FileCheck %s
// CHECK-COUNT-15: agrees

#id = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>
#column = affine_map<(i, j) -> (j)>

func.func @center_rows(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %rows = tensor.dim %x, %c0 : tensor<?x?xf32>
  %empty = tensor.empty(%rows) : tensor<?xf32>
  %init = linalg.fill ins(%zero : f32) outs(%empty : tensor<?xf32>) -> tensor<?xf32>
  %sums = linalg.reduce { arith.addf } ins(%x : tensor<?x?xf32>) outs(%init : tensor<?xf32>) dimensions = [1]
  %y = linalg.generic {indexing_maps = [#id, #row, #id], iterator_types = ["parallel", "parallel"]}
      ins(%x, %sums : tensor<?x?xf32>, tensor<?xf32>) outs(%x : tensor<?x?xf32>) {
  ^bb0(%a: f32, %b: f32, %out: f32):
    %d = arith.subf %a, %b : f32
    linalg.yield %d : f32
  } -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

// Each row needs the sums of all rows, so the two ops cannot share a loop.
func.func @row_sums_read_by_column(%x: tensor<300x300xf32>) -> tensor<300xf32> {
  %init = arith.constant dense<0.0> : tensor<300xf32>
  %sums = linalg.reduce { arith.addf } ins(%x : tensor<300x300xf32>) outs(%init : tensor<300xf32>) dimensions = [1]
  %y = linalg.generic {indexing_maps = [#id, #column, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x, %sums : tensor<300x300xf32>, tensor<300xf32>) outs(%init : tensor<300xf32>) {
  ^bb0(%a: f32, %b: f32, %out: f32):
    %d = arith.mulf %a, %b : f32
    %m = arith.maximumf %d, %out : f32
    linalg.yield %m : f32
  } -> tensor<300xf32>
  return %y : tensor<300xf32>
}

func.func @outer_and_full_reductions(%x: tensor<7x5x37xf32>) -> (tensor<7x37xf32>, tensor<f32>) {
  %ones = arith.constant dense<1.0> : tensor<7x37xf32>
  %zero = arith.constant dense<0.0> : tensor<f32>
  %a = linalg.reduce { arith.addf } ins(%x : tensor<7x5x37xf32>) outs(%ones : tensor<7x37xf32>) dimensions = [1]
  %b = linalg.reduce { arith.maximumf } ins(%a : tensor<7x37xf32>) outs(%zero : tensor<f32>) dimensions = [0, 1]
  return %a, %b : tensor<7x37xf32>, tensor<f32>
}

func.func @transcendentals(%x: tensor<3x50xf32>) -> tensor<3x50xf32> {
  %a = math.erf %x : tensor<3x50xf32>
  %b = math.exp %a : tensor<3x50xf32>
  %c = math.log %b : tensor<3x50xf32>
  %d = math.tanh %c : tensor<3x50xf32>
  %e = math.sin %d : tensor<3x50xf32>
  %f = math.powf %b, %e : tensor<3x50xf32>
  %g = math.atan2 %f, %x : tensor<3x50xf32>
  return %g : tensor<3x50xf32>
}

func.func @slice_pad_insert(%x: tensor<6x9xf32>) -> (tensor<5x8xf32>, tensor<6x9xf32>, tensor<3x4xf32>) {
  %half = arith.constant 0.5 : f32
  %s = tensor.extract_slice %x[1, 1] [3, 4] [2, 2] : tensor<6x9xf32> to tensor<3x4xf32>
  %p = tensor.pad %s low[1, 3] high[1, 1] {
  ^bb0(%i: index, %j: index):
    tensor.yield %half : f32
  } : tensor<3x4xf32> to tensor<5x8xf32>
  %i = tensor.insert_slice %p into %x[1, 0] [5, 8] [1, 1] : tensor<5x8xf32> into tensor<6x9xf32>
  return %p, %i, %s : tensor<5x8xf32>, tensor<6x9xf32>, tensor<3x4xf32>
}

// The copy overlaps its source.
func.func @shift_rows(%x: tensor<6x40xf32>) -> tensor<6x40xf32> {
  %y = arith.negf %x : tensor<6x40xf32>
  %s = tensor.extract_slice %y[0, 0] [5, 40] [1, 1] : tensor<6x40xf32> to tensor<5x40xf32>
  %i = tensor.insert_slice %s into %y[1, 0] [5, 40] [1, 1] : tensor<5x40xf32> into tensor<6x40xf32>
  return %i : tensor<6x40xf32>
}

// The update must not reach the kernel or the result that read the old value.
func.func @update_beside_readers(%x: tensor<3x3xf32>, %row: tensor<1x3xf32>) -> (tensor<3x3xf32>, tensor<3x3xf32>, tensor<3x3xf32>) {
  %zero = arith.constant dense<0.0> : tensor<3x3xf32>
  %y = linalg.matmul ins(%x, %x : tensor<3x3xf32>, tensor<3x3xf32>) outs(%zero : tensor<3x3xf32>) -> tensor<3x3xf32>
  %p = tensor.insert_slice %row into %y[1, 0] [1, 3] [1, 1] : tensor<1x3xf32> into tensor<3x3xf32>
  %z = linalg.matmul ins(%y, %p : tensor<3x3xf32>, tensor<3x3xf32>) outs(%zero : tensor<3x3xf32>) -> tensor<3x3xf32>
  return %y, %p, %z : tensor<3x3xf32>, tensor<3x3xf32>, tensor<3x3xf32>
}

func.func @concat(%x: tensor<?x4xf32>, %y: tensor<?x3xf32>) -> tensor<?x11xf32> {
  %z = tensor.concat dim(1) %x, %y, %x : (tensor<?x4xf32>, tensor<?x3xf32>, tensor<?x4xf32>) -> tensor<?x11xf32>
  return %z : tensor<?x11xf32>
}

func.func @gather(%table: tensor<3x40xf32>, %ids: tensor<9xi64>) -> tensor<9x40xf32> {
  %empty = tensor.empty() : tensor<9x40xf32>
  %y = linalg.generic {indexing_maps = [#row, #id], iterator_types = ["parallel", "parallel"]}
      ins(%ids : tensor<9xi64>) outs(%empty : tensor<9x40xf32>) {
  ^bb0(%id: i64, %out: f32):
    %i = arith.index_cast %id : i64 to index
    %j = linalg.index 1 : index
    %v = tensor.extract %table[%i, %j] : tensor<3x40xf32>
    linalg.yield %v : f32
  } -> tensor<9x40xf32>
  return %y : tensor<9x40xf32>
}

func.func @recurrence(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %w = arith.constant dense<[[0.5, -1.0, 0.2], [0.1, 0.7, -0.3], [0.9, 0.4, 0.6]]> : tensor<3x3xf32>
  %y = scf.for %i = %c0 to %c4 step %c1 iter_args(%h = %x) -> tensor<2x3xf32> {
    %m = linalg.matmul ins(%h, %w : tensor<2x3xf32>, tensor<3x3xf32>) outs(%x : tensor<2x3xf32>) -> tensor<2x3xf32>
    %t = math.tanh %m : tensor<2x3xf32>
    scf.yield %t : tensor<2x3xf32>
  }
  return %y : tensor<2x3xf32>
}

func.func @branch(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %first = tensor.extract %x[%c0, %c0] : tensor<4x4xf32>
  %positive = arith.cmpf ogt, %first, %zero : f32
  %y = scf.if %positive -> tensor<4x4xf32> {
    %m = linalg.matmul ins(%x, %x : tensor<4x4xf32>, tensor<4x4xf32>) outs(%x : tensor<4x4xf32>) -> tensor<4x4xf32>
    scf.yield %m : tensor<4x4xf32>
  } else {
    %n = arith.negf %x : tensor<4x4xf32>
    scf.yield %n : tensor<4x4xf32>
  }
  return %y : tensor<4x4xf32>
}

func.func @size_from_data(%x: tensor<8xf32>, %n: tensor<i64>) -> tensor<?xf32> {
  %c2 = arith.constant 2 : index
  %value = tensor.extract %n[] : tensor<i64>
  %index = arith.index_cast %value : i64 to index
  %size = arith.addi %index, %c2 : index
  %s = tensor.extract_slice %x[1] [%size] [1] : tensor<8xf32> to tensor<?xf32>
  %y = math.exp %s : tensor<?xf32>
  return %y : tensor<?xf32>
}

func.func @convolution_with_run_time_weight(%x: tensor<1x2x6x6xf32>, %w: tensor<3x2x3x3xf32>) -> tensor<1x3x4x4xf32> {
  %init = arith.constant dense<0.0> : tensor<1x3x4x4xf32>
  %y = linalg.conv_2d_nchw_fchw ins(%x, %w : tensor<1x2x6x6xf32>, tensor<3x2x3x3xf32>)
      outs(%init : tensor<1x3x4x4xf32>) -> tensor<1x3x4x4xf32>
  return %y : tensor<1x3x4x4xf32>
}

func.func @vector_products(%x: tensor<3xf32>, %m: tensor<2x3xf32>) -> (tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<f32>) {
  %init = arith.constant dense<0.5> : tensor<2xf32>
  %zero = arith.constant dense<0.0> : tensor<f32>
  %w = arith.constant dense<[[0.5, -1.0, 0.2], [0.1, 0.7, -0.3]]> : tensor<2x3xf32>
  %v = arith.constant dense<[0.5, -1.0, 0.2]> : tensor<3xf32>
  %a = linalg.matvec ins(%w, %x : tensor<2x3xf32>, tensor<3xf32>) outs(%init : tensor<2xf32>) -> tensor<2xf32>
  %b = linalg.matvec ins(%m, %v : tensor<2x3xf32>, tensor<3xf32>) outs(%init : tensor<2xf32>) -> tensor<2xf32>
  %c = linalg.matvec ins(%m, %x : tensor<2x3xf32>, tensor<3xf32>) outs(%init : tensor<2xf32>) -> tensor<2xf32>
  %d = linalg.dot ins(%x, %v : tensor<3xf32>, tensor<3xf32>) outs(%zero : tensor<f32>) -> tensor<f32>
  return %a, %b, %c, %d : tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<f32>
}

func.func @dynamic_convolution(%x: tensor<?x2x?x?xf32>) -> tensor<?x1x?x?xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %zero = arith.constant 0.0 : f32
  %w = arith.constant dense<[[[[1.0, 2.0], [3.0, 4.0]], [[-1.0, 0.5], [0.25, 2.0]]]]> : tensor<1x2x2x2xf32>
  %batch = tensor.dim %x, %c0 : tensor<?x2x?x?xf32>
  %height = tensor.dim %x, %c2 : tensor<?x2x?x?xf32>
  %width = tensor.dim %x, %c3 : tensor<?x2x?x?xf32>
  %rows = arith.subi %height, %c1 : index
  %columns = arith.subi %width, %c1 : index
  %empty = tensor.empty(%batch, %rows, %columns) : tensor<?x1x?x?xf32>
  %init = linalg.fill ins(%zero : f32) outs(%empty : tensor<?x1x?x?xf32>) -> tensor<?x1x?x?xf32>
  %y = linalg.conv_2d_nchw_fchw ins(%x, %w : tensor<?x2x?x?xf32>, tensor<1x2x2x2xf32>)
      outs(%init : tensor<?x1x?x?xf32>) -> tensor<?x1x?x?xf32>
  return %y : tensor<?x1x?x?xf32>
}
