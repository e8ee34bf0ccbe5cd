// RUN: quant-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{expected storage i8, ui8, i16 or ui16, but got 'i4'}}
module attributes {test.value = #qgraph.spec<storage = i4, min = -8, max = 7>} {}

// -----

// expected-error @+1 {{expected storage i8, ui8, i16 or ui16, but got 'si8'}}
module attributes {test.value = #qgraph.spec<storage = si8, min = -8, max = 7>} {}

// -----

// expected-error @+1 {{expected a non-empty range of 8-bit integers, but got [3, 3]}}
module attributes {test.value = #qgraph.spec<storage = i8, min = 3, max = 3>} {}

// -----

// expected-error @+1 {{expected a non-empty range of 8-bit integers, but got [-1, 255]}}
module attributes {test.value = #qgraph.spec<storage = i8, min = -1, max = 255>} {}

// -----

// expected-error @+1 {{range [0, 255] does not fit 'i8'}}
module attributes {test.value = #qgraph.spec<storage = i8, min = 0, max = 255>} {}

// -----

// expected-error @+1 {{range [-1, 127] does not fit 'ui8'}}
module attributes {test.value = #qgraph.spec<storage = ui8, min = -1, max = 127>} {}

// -----

// expected-error @+1 {{expected a signed symmetric range to surround 0, but got [0, 127]}}
module attributes {test.value = #qgraph.spec<storage = i8, min = 0, max = 127, symmetric = true>} {}

// -----

// expected-error @+1 {{expected a dynamic spec to be signed and symmetric}}
module attributes {test.value = #qgraph.spec<storage = i8, min = -128, max = 127, dynamic = true>} {}

// -----

// expected-error @+1 {{expected a per-token spec to be dynamic}}
module attributes {test.value = #qgraph.spec<storage = i8, min = -128, max = 127, granularity = token>} {}

// -----

// expected-error @+1 {{expected a normal, positive scale}}
module attributes {test.value = #qgraph.fixed<storage = i8, min = -128, max = 127, scale = 0.0 : f32, zero_point = 0>} {}

// -----

// expected-error @+1 {{expected a zero point in [-128, 127], but got 128}}
module attributes {test.value = #qgraph.fixed<storage = i8, min = -128, max = 127, scale = 1.0 : f32, zero_point = 128>} {}

// -----

// expected-error @+1 {{expected a normal, positive scale}}
module attributes {test.value = #qkernel.encoding<scale = -1.0 : f32>} {}

// -----

// expected-error @+1 {{with a normal reciprocal}}
module attributes {test.value = #qkernel.encoding<scale = 3.0e38 : f32>} {}

// -----

// expected-error @+1 {{expected a non-empty range of 8-bit integers, but got [0, 256]}}
module attributes {test.value = #qkernel.encoding<scale = 1.0 : f32, min = 0, max = 256>} {}

// -----

// expected-error @+1 {{expected a zero point in [0, 255], but got -1}}
module attributes {test.value = #qkernel.encoding<scale = 1.0 : f32, zero_point = -1, min = 0, max = 255>} {}

// -----

// expected-error @+1 {{expected "qgraph.layer" to be a string}}
module attributes {qgraph.layer = 1} {}

// -----

// expected-error @+1 {{expected "qgraph.kernel" to be a string}}
module attributes {qgraph.kernel = 1} {}

// -----

// expected-error @+1 {{expected "qgraph.programs" to be an array}}
module attributes {qgraph.programs = 1} {}

// -----

// expected-error @+1 {{expected "qgraph.version" to be an integer}}
module attributes {qgraph.version = "1"} {}

// -----

// expected-error @+1 {{format version 0,}}
module attributes {qgraph.version = 0} {}

// -----

// expected-error @+1 {{unknown or misplaced attribute "qgraph.name"}}
module attributes {qgraph.name = "x"} {}

// -----

// expected-error @+1 {{expected "qgraph.name" to be a string}}
func.func private @f(tensor<2xf32> {qgraph.name = 1})

// -----

// expected-error @+1 {{unknown or misplaced attribute "qgraph.aliases"}}
func.func private @f(tensor<2xf32> {qgraph.aliases = 0})

// -----

// expected-error @+1 {{to be the index of an argument of the same type}}
func.func private @f(tensor<2xf32>) -> (tensor<2xf32> {qgraph.aliases = 1})

// -----

// expected-error @+1 {{to be the index of an argument of the same type}}
func.func private @f(tensor<2xf32>) -> (tensor<3xf32> {qgraph.aliases = 0})

// -----

// expected-error @+1 {{expected "qgraph.decision" to be a #qgraph.decision}}
module attributes {qgraph.decision = 1} {}
