// RUN: quant-opt %s --quant-lower --split-input-file --verify-diagnostics --allow-unregistered-dialect

func.func @every_rejected_layer_is_listed(%x: tensor<2x2xf32>, %w: tensor<2x2xf32>)
    -> tensor<2x2xf32> {
  // expected-error @+1 {{target 'cpu' cannot run 'first': its weight, scales and bias must be constants}}
  %a = qkernel.linear "first" %x, %w : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  // expected-error @+1 {{target 'cpu' cannot run 'second'}}
  %b = qkernel.linear "second" %a, %w : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  return %b : tensor<2x2xf32>
}

// -----

func.func @unknown_dialect(%x: tensor<2xf32>) -> tensor<2xf32> {
  // expected-error @+1 {{cannot run 'vendor.op': QGraph has no lowering for its dialect; a compiler that embeds QGraph can add one to the ReferenceRegistry}}
  %y = "vendor.op"(%x) : (tensor<2xf32>) -> tensor<2xf32>
  return %y : tensor<2xf32>
}

// -----

func.func private @elsewhere(tensor<2xf32>) -> tensor<2xf32>
func.func @external_call(%x: tensor<2xf32>) -> tensor<2xf32> {
  // expected-error @+1 {{its callee cannot be inlined}}
  %y = func.call @elsewhere(%x) : (tensor<2xf32>) -> tensor<2xf32>
  return %y : tensor<2xf32>
}

// -----

// expected-error @+1 {{must be a dense tensor}}
func.func @unranked(%x: tensor<*xf32>) {
  return
}

// -----

// expected-error @+1 {{cannot lower 'f', since 'f_run' already exists}}
func.func @f() {
  return
}
func.func @f_run() {
  return
}

// -----

// expected-error @+1 {{found no public function to lower}}
module {}
