// A result may hold what an argument had before it was updated in place.
// RUN: %python %integration/support/upstream.py %s %t | count 6

!t = tensor<4xf32>

func.func @after(%c: !t, %x: !t) -> (!t {qgraph.aliases = 0}, !t) {
  %new = arith.addf %c, %x : !t
  return %new, %c : !t, !t
}

func.func @before(%c: tensor<?xf32>) -> (tensor<?xf32>, tensor<?xf32> {qgraph.aliases = 0}) {
  %new = arith.mulf %c, %c : tensor<?xf32>
  return %c, %new : tensor<?xf32>, tensor<?xf32>
}

func.func @swap(%a: !t, %b: !t) -> (!t {qgraph.aliases = 0}, !t {qgraph.aliases = 1}) {
  return %b, %a : !t, !t
}

func.func @views(%c: !t, %x: !t) -> (!t {qgraph.aliases = 0}, tensor<2xf32>, tensor<2x2xf32>) {
  %slice = tensor.extract_slice %c[1] [2] [1] : !t to tensor<2xf32>
  %square = tensor.expand_shape %c [[0, 1]] output_shape [2, 2] : !t into tensor<2x2xf32>
  return %x, %slice, %square : !t, tensor<2xf32>, tensor<2x2xf32>
}

func.func @branch(%c: !t, %x: !t) -> (!t {qgraph.aliases = 0}, !t, !t) {
  %first = arith.constant 0 : index
  %a = tensor.extract %c[%first] : !t
  %b = tensor.extract %x[%first] : !t
  %more = arith.cmpf ogt, %a, %b : f32
  %one = scf.if %more -> !t {
    scf.yield %c : !t
  } else {
    %square = arith.mulf %x, %x : !t
    scf.yield %square : !t
  }
  %other = arith.select %more, %x, %c : !t
  %new = arith.addf %c, %x : !t
  return %new, %one, %other : !t, !t, !t
}

func.func @insertion(%c: !t, %x: tensor<1xf32>) -> (!t {qgraph.aliases = 0}, !t, !t) {
  %new = tensor.insert_slice %x into %c[2] [1] [1] : tensor<1xf32> into !t
  return %new, %c, %new : !t, !t, !t
}
