// RUN: quant-opt %s --qlower-foreign-ops --qlower-verify --split-input-file --verify-diagnostics

func.func @branch() {
  // expected-error @+1 {{cannot run 'cf.br': control flow must be structured}}
  cf.br ^next
^next:
  return
}

// -----

// expected-error @+1 {{argument 0 of 'scalar' has type 'f32', but must be a dense tensor}}
func.func @scalar(%x: f32) {
  return
}
