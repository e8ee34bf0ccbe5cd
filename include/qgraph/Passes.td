//===- Passes.td - The stages of quantization --------------*- tablegen -*-===//

#ifndef QGRAPH_PASSES_TD
#define QGRAPH_PASSES_TD

include "mlir/Pass/PassBase.td"

class Stage<string name, list<string> extraDialects = []>
    : Pass<name, "::mlir::ModuleOp"> {
  let dependentDialects = !listconcat([
    "::mlir::affine::AffineDialect", "::mlir::arith::ArithDialect",
    "::mlir::cf::ControlFlowDialect",
    "::mlir::linalg::LinalgDialect", "::mlir::math::MathDialect",
    "::mlir::qgraph::QGraphDialect", "::mlir::qkernel::QKernelDialect",
    "::mlir::scf::SCFDialect", "::mlir::tensor::TensorDialect"], extraDialects);
}

defvar fallbackOption = Option<"fallback", "fallback", "std::string", [{""}],
  "cpu runs on the host each layer that Ascend or XPU cannot run">;

// For each pass that annotates, or asks which specs the layers will get.
defvar annotateOptions = [
  Option<"scheme", "scheme", "std::string", [{"W8A8"}],
         "The scheme, in any letter case; A8W8 means W8A8">,
  Option<"perChannel", "per-channel", "bool", "true",
         "One weight scale an output channel, rather than one a tensor">,
  Option<"groupSize", "group-size", "int64_t", "0",
         "Inputs that share a scale in a packed weight; -1 for all, 0 for the default">,
  Option<"observer", "observer", "std::string", [{""}],
         "How calibration chooses a range; the default is minmax">,
  Option<"qat", "qat", "bool", "false",
         "Keep learned scales, and give the other sites moving averages">,
  Option<"recipe", "recipe", "std::string", [{""}],
         "A YAML file of settings and rules, which override these options">,
  Option<"target", "target", "std::string", [{""}],
         "A target whose constraints the specs obey, and that must run them">,
  fallbackOption];

// For each pass that runs the model.
defvar sampleOptions = [
  Option<"calibration", "calibration", "std::string", [{""}],
         "Samples: an npy, npz or safetensors file, or a folder of them">,
  Option<"entry", "entry", "std::string", [{""}],
         "The function to calibrate, if several are annotated">,
  Option<"threads", "threads", "int", "0",
         "Threads for calibration; 0 takes every available CPU">,
  Option<"holdOut", "hold-out", "unsigned", "0",
         "Leave out every Nth sample, as a search does to check its result">];

defvar calibrateOptions = !listconcat(sampleOptions, [
  ListOption<"statistics", "statistics", "std::string",
             "Statistics files to merge, beside or instead of samples">,
  Option<"saveStatistics", "save-statistics", "std::string", [{""}],
         "Where to write the merged statistics">]);

def QuantListLayers : Stage<"quant-list-layers"> {
  let summary = "Print each layer's name, kind and shapes";
  let description = [{
    Prints a line a layer to standard output, and leaves the IR unchanged. It
    works at stages 0 to 4, and before them, with the same names. Weights may be
    elided.
  }];
}

def QuantListSchemes : Stage<"quant-list-schemes"> {
  let summary = "Print the layer kinds of each scheme";
}

def QuantExplain : Stage<"quant-explain"> {
  let summary = "Print why each layer is quantized as it is";
  let description = [{
    For an annotated model, prints each layer's rule and specs, or why it stays
    float. Then prints each sharing group with its members and, once calibrated,
    its range and the levels that each member keeps. The IR is unchanged.

    With `target`, it also prints where each layer would run, and how often a run
    would copy between host and device. For a lowered model it prints only that count.
  }];
  let options = [
    Option<"target", "target", "std::string", [{""}],
           "A target for which to place the layers">];
}

def QuantBindWeights : Stage<"quant-bind-weights"> {
  let summary = "Turn arguments into constants from a checkpoint";
  let description = [{
    Each argument whose `qgraph.name` names a tensor in the checkpoint becomes a
    constant, so that its layer can be quantized. An unnamed argument N binds to a
    tensor called `argN`. If the checkpoint rounds a layer's input, stage 0 runs too,
    and the result is in Q/DQ form. A checkpoint that needs another graph, or lacks a
    weight that the graph reads, is an error.
  }];
  let options = [
    Option<"path", "path", "std::string", [{""}],
           "A safetensors or npz file, or a folder of them">,
    Option<"partial", "partial", "bool", "false",
           "Leave the weights that the checkpoint lacks as arguments">,
    ListOption<"ignoreKeys", "ignore-keys", "std::string",
               "Keys of the quantization config to treat as absent">,
    ListOption<"ignoreTensors", "ignore-tensors", "std::string",
               "Tensors to treat as absent; * stands for any text">];
}

def QuantPrepare : Stage<"quant-prepare"> {
  let summary = "Stage 0: bring a float model into one form";
  let description = [{
    Legalizes TOSA, inlines calls, widens half precision, raises existing
    quantization to Q/DQ form and names the layers. Any chain that computes
    `a*x + b` on the result of a convolution or linear layer, with constant
    per-channel `a` and `b`, is folded into its weight and bias. Results change
    only by float rounding.
  }];
}

def QuantEqualize : Stage<"quant-equalize"> {
  let summary = "After stage 0: equalize weight ranges across layers";
  let description = [{
    Where a layer's result reaches only other layers with weights, through ReLU,
    pooling and views, rescales each channel so that its weights have one range on
    both sides. Needs no samples. Results change only by float rounding.
  }];
}

def QuantSmooth : Stage<"quant-smooth"> {
  let summary = "After stage 0: move outliers of activations into weights";
  let description = [{
    SmoothQuant. Divides each input channel of a layer by
    `max|x|^alpha / max|w|^(1 - alpha)`, and multiplies its weights by that. Results
    change only by float rounding.
  }];
  let options = !listconcat(annotateOptions, sampleOptions, [
    Option<"perToken", "per-token", "bool", "false",
           "Under W8A8, mark for a scale a token the layers that no static scale suits">]);
}

def QuantAwq : Stage<"quant-awq"> {
  let summary = "After stage 0: enlarge the weights of large activations";
  let description = [{
    AWQ scaling. Divides each input channel of a layer by `rms(x)^alpha`, and
    multiplies its weights by that. Results change only by float rounding.
  }];
  let options = !listconcat(annotateOptions, sampleOptions);
}

def QuantAnnotate : Stage<"quant-annotate"> {
  let summary = "Stage 1: mark the edges to quantize";
  let description = [{
    Inserts `qgraph.annotate` ops. Existing annotations stand, so running it
    twice changes nothing. Weights may be elided.
  }];
  let options = annotateOptions;
  let statistics = [Statistic<"siteCount", "sites", "Annotated edges">,
                    Statistic<"floatLayers", "float-layers", "Layers left float for a reason">];
}

def QuantClip : Stage<"quant-clip"> {
  let summary = "After stage 1: clip weights to the range of least squared error";
  let description = [{
    Gives the spec of each product's weight the observer `mse`, which stage 3 and
    `--quant-gptq` obey. Needs no samples.
  }];
}

def QuantGptq : Stage<"quant-gptq"> {
  let summary = "After stage 1: round weights so that their errors cancel";
  let description = [{
    GPTQ, for linear layers and convolutions, one after another on the results of
    those already rounded. A packed weight becomes its packed matrix. Another keeps
    its annotation, and gets values that stage 3 represents exactly.
  }];
  let options = !listconcat(sampleOptions, [
    Option<"permute", "permute", "bool", "false",
           "Form groups from inputs of like energy, and store their order">]);
}

def QuantCorrectBias : Stage<"quant-correct-bias"> {
  let summary = "After stage 2: take the mean error of rounding out of each bias";
  let description = [{
    For linear layers and convolutions. A layer without a bias gets one.
  }];
  let options = sampleOptions;
}

def QuantCalibrate : Stage<"quant-calibrate"> {
  let summary = "Stage 2: record the range of each annotated activation";
  let description = [{
    Runs the float model on each sample through the JIT. Statistics are
    streamed, so memory does not grow with the number of samples. Infinities do
    not count towards a range; NaN is an error. Needs no samples if every spec
    is dynamic or fixed. A range that was set by hand stays.
  }];
  let options = calibrateOptions;
  let statistics = [
    Statistic<"siteCount", "sites", "Sites that need a range">,
    Statistic<"manualCount", "manual-ranges", "Those whose range was set by hand">];
}

def QuantConvert : Stage<"quant-convert"> {
  let summary = "Stage 3: replace annotations with quantize and dequantize ops";
  let description = [{
    Weights and biases become integer constants. The result does not depend on
    the target, and is the form to save.
  }];
  let statistics = [Statistic<"roundings", "roundings", "Activations that are rounded">,
                    Statistic<"packed", "packed", "Packed matrices">];
}

def QuantKvCache : Stage<"quant-kv-cache"> {
  let summary = "Store a decoder's key-value caches in fewer bits";
  let description = [{
    Changes the type of each cache in the function's signature. It needs no samples,
    and runs after any of stages 0 to 3. `--quantize=kv-cache=` runs it last.
  }];
  let options = [Option<"format", "format", "std::string", [{"int8"}], "f16, int8 or int4">];
}

def QuantFuse : Stage<"quant-fuse"> {
  let summary = "Stage 4: turn layers into channels-last kernel ops";
  let description = [{
    Builds a `qkernel` op for each layer, float ones included, and moves the
    residual add, clamp and quantize that follow it inside. Annotations that
    were not converted are dropped.
  }];
  let statistics = [Statistic<"kernels", "kernels", "Kernel ops">,
                    Statistic<"unfitLayers", "unfit", "Quantized layers that run in f32">,
                    Statistic<"roundings", "roundings", "Quantize ops outside the kernels">];
}

def QuantLower : Stage<"quant-lower"> {
  let summary = "Stage 5: emit calls to a runtime";
  let description = [{
    Runs stages 0 and 4, and then the target's `qlower-*` passes. Each public function `f` becomes
    `f_prepare`, `f_run` and `f_destroy`, with the signatures in `qrt/qrt.h`.
    The ops between layers become threaded loop kernels, and buffers are placed
    in an arena. Each layer that the target cannot run is an error, unless
    `fallback=cpu` leaves it on the host.

    `target=linalg` instead keeps each function's signature, and gives integer
    code on tensors, in upstream dialects alone.
  }];
  let options = [
    Option<"target", "target", "std::string", [{"cpu"}],
           "cpu, cuda, ascend, xpu, linalg, or a registered target">,
    fallbackOption];
}

def Quantize : Stage<"quantize"> {
  let summary = "Stages 0 to 3, with the algorithms that keep accuracy";
  let description = [{
    Samples fit one function: `entry`, else the only public one with layers, else
    `main`. Or they have a folder for each function, which is then quantized on
    its own. Under a static scheme, public functions without samples stay float,
    with a warning.

    Given samples, it runs its result beside float, widens layers if that is far
    off, and gives a summary as a remark.
  }];
  let options = !listconcat(annotateOptions, calibrateOptions, [
    ListOption<"algorithms", "algorithms", "std::string",
               "equalize, smoothquant[:per-token], awq, clip, gptq[:permute], bias-correction, a registered one, or none">,
    Option<"minSqnr", "min-sqnr", "double", "0",
           "Widen the cheapest layers until each output reaches this many dB">,
    Option<"bitsPerWeight", "bits-per-weight", "double", "0",
           "Spend this many bits a packed weight, scales included, where they help most">,
    Option<"saveRecipe", "save-recipe", "std::string", [{""}],
           "Where to write the recipe that reproduces the result">,
    Option<"repair", "repair", "bool", "true",
           "Widen the layers that ruin the result; false only measures it">,
    Option<"kvCache", "kv-cache", "std::string", [{""}],
           "Store a decoder's key-value caches as f16, int8 or int4">]);
  let statistics = [
    Statistic<"mixCount", "mixes", "Mixes of schemes that were quantized">,
    Statistic<"widenedCount", "widened-layers", "Layers that the repair or a search has set">];
}

def QuantNameValues : Pass<"quant-name-values"> {
  let summary = "Before printing: name values after their layers";
  let description = [{
    Puts each constant right before its first reader, and names values and the
    resources that QGraph has made after their layers. The names go into the
    locations, from which `--mlir-use-nameloc-as-prefix` prints them, so this pass
    comes last. `quant-opt` runs it on everything that it writes. It changes only
    modules at the stages 0 to 4.
  }];
  let dependentDialects = ["::mlir::qgraph::QGraphDialect"];
  let options = [
    Option<"keepLocations", "keep-locations", "bool", "false",
           "Only move the constants and name the resources">];
}

def QuantToUpstream
    : Stage<"quant-to-upstream", ["::mlir::quant::QuantDialect"]> {
  let summary = "Rewrite Q/DQ form with upstream's quant types and casts";
  let description = [{
    Constant scales, per tensor or per axis, move into `!quant.uniform` types.
    Weights stay integer constants, and integer arguments and results get
    quantized types. Scales that no type can hold become plain arithmetic.
    Nothing of QGraph remains. Each kind of loss gets one warning, with a count.
  }];
}

def QuantExportCheckpoint : Stage<"quant-export-checkpoint"> {
  let summary = "Write the weights of Q/DQ form as a compressed-tensors checkpoint";
  let description = [{
    Writes a copy of the Hugging Face folder `source` in which each quantized
    layer has this model's codes and scales. A weight that is no rounding of the
    source's, or that the format cannot hold, is an error. The IR is unchanged.
  }];
  let options = [
    Option<"source", "source", "std::string", [{""}],
           "The Hugging Face folder that the model came from">,
    Option<"path", "path", "std::string", [{""}],
           "The folder to write: new, empty, or an earlier export">];
}

#endif // QGRAPH_PASSES_TD
