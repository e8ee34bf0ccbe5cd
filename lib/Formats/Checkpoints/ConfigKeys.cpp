//===- ConfigKeys.cpp - What a config may ask for -------------------------===//
//
// The lists follow AutoGPTQ 0.7, GPTQModel 7.7, AutoAWQ 0.2, auto-round 0.16,
// Transformers 5.27, compressed-tensors 0.21, ExLlamaV2 0.3 and ModelSlim 26.1.
//
//===----------------------------------------------------------------------===//

#include "Formats/Checkpoints/Checkpoint.h"

#include "Formats/Checkpoints/CompressedScheme.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"

namespace mlir::qgraph {

namespace json = llvm::json;

/// GPTQ, AWQ and auto-round, whose writers each produce the others' formats.
static constexpr StringRef kGptqFamilyKeys =
    // The layout, which the readers check.
    "quant_method method bits w_bit group_size q_group_size sym zero_point "
    "desc_act static_groups format checkpoint_format version is_marlin_format "
    "pack_dtype packing_format scale_dtype "
    // Which layers are packed, as their tensors also tell.
    "lm_head modules_to_not_convert modules_in_block_to_quantize "
    "block_name_to_quantize to_quant_block_names quant_block_list "
    "supported_types module_name_preceding_first_block inside_layer_modules "
    // How the codes were chosen.
    "damp_percent damp_auto_increment true_sequential act_group_aware mse "
    "gptaq foem v2 v2_alpha hessian fallback failsafe smooth smoother "
    "preprocessors mock_quantization moe scale_search_chunked_activations "
    "dataset tokenizer batch_size model_seqlen pad_token_id "
    "cache_block_outputs amp iters lr minmax_lr nsamples n_samples nblocks "
    "n_blocks seqlen seed train_bs gradient_accumulate_steps "
    "enable_minmax_tuning enable_norm_bias_tuning enable_quanted_input "
    "use_quant_input enable_full_range enable_alg_ext "
    // Where and by what.
    "meta provider autoround_version model_name_or_path model_file_base_name "
    "device telemetry pack_impl offload_to_disk offload_to_disk_path "
    "low_gpu_mem_usage low_cpu_mem_usage runtime_format parallel_packing "
    "compute_device_filter calibration_data_device auto_forward_data_parallel "
    "vram_strategy dense_vram_strategy dense_vram_strategy_devices gc_mode "
    "moe_vram_strategy moe_vram_strategy_devices wait_for_submodule_finalizers "
    // The kernels of a loader.
    "use_exllama disable_exllama exllama_config use_cuda_fp16 max_input_length "
    "do_fuse fuse_max_seq_len modules_to_fuse "
    // These count only with act_bits or a static_*_dtype.
    "act_data_type act_dynamic act_group_size act_sym static_kv_granularity "
    "static_attention_granularity";

static constexpr StringRef kCompressedKeys =
    "quant_method version format ignore quantization_status "
    "global_compression_ratio run_compressed dequantize "
    "use_optimized_inference";
static constexpr StringRef kCompressedGroupKeys = "targets format";
static constexpr StringRef kCompressedArgumentKeys =
    "num_bits type symmetric group_size strategy actorder scale_dtype zp_dtype "
    "observer observer_kwargs";

static constexpr StringRef kExl2Keys =
    "quant_method version bits head_bits calibration";
static constexpr StringRef kModelSlimKeys =
    "quant_method version model_quant_type group_size";

/// The keys of any writer that change the graph, and what they do.
static constexpr std::pair<StringRef, StringRef> kGraphKeys[] = {
    {"rotation rotation_config rotation_configs hadamard_config "
     "spinquant_config quarot",
     "rotates activations"},
    {"adapter", "adds an adapter to layers"},
    {"kv_cache_scheme kv_cache_type kv_quant_type static_kv_dtype",
     "rounds the key-value cache"},
    {"fa_quant_type static_attention_dtype attention_input_activations",
     "rounds the operands of attention"},
    {"activation output_activations reduce_quant_type",
     "rounds activations in a way that is not supported"},
    {"moe_sparsity_config", "removes experts"},
    {"super_bits super_group_size awq_gemm_checkpoint",
     "stores weights in a layout that is not supported"}};

static bool lists(StringRef words, StringRef word) {
  return llvm::is_contained(llvm::split(words, ' '), word);
}

/// As Python's `bool`.
static bool isSet(const json::Value &value) {
  if (const json::Object *object = value.getAsObject())
    return !object->empty();
  if (const json::Array *array = value.getAsArray())
    return !array->empty();
  return !value.getAsNull() && value.getAsBoolean() != false &&
         value.getAsNumber() != 0.0 && value.getAsString() != "";
}

static std::string adviseIgnoring(ArrayRef<StringRef> keys) {
  return "if the graph needs no change for that, pass ignore-keys=" +
         makePrintable(llvm::join(keys, ","));
}

/// A transform is harmless only if all of it is in the weights.
static bool isOffline(const json::Value &transforms) {
  auto getMember = [](const json::Value &value, StringRef key) {
    const json::Object *object = value.getAsObject();
    return object ? object->get(key) : nullptr;
  };
  auto isInWeight = [&](const json::Value &use) {
    const json::Value *location = getMember(use, "location");
    return location &&
           (*location == "weight_input" || *location == "weight_output");
  };
  const json::Value *groups = getMember(transforms, "config_groups");
  return groups && groups->getAsObject() &&
         llvm::all_of(*groups->getAsObject(), [&](const auto &group) {
           const json::Value *uses = getMember(group.second, "apply");
           return uses && uses->getAsArray() &&
                  llvm::all_of(*uses->getAsArray(), isInWeight);
         });
}

namespace {
/// A member of an object that is set.
struct Setting {
  StringRef key;
  const json::Value &value;
  const json::Object &parent;
  /// Its key after those of the objects around it.
  std::string path;
};

class KeyChecker {
public:
  KeyChecker(const Checkpoint &checkpoint, const QuantizationConfig &config)
      : checkpoint(checkpoint), config(config) {}

  std::optional<ConfigProblem> run(StringRef method, bool allowsUnknown) {
    if (!method.empty() && !isKnownMethod(method) && !allowsUnknown)
      return ConfigProblem{"config in '" + config.file + "': unknown method " +
                               quote(method),
                           kExpectedMethods.str()};
    visit(config.values, "",
          llvm::StringSwitch<Rule>(method)
              .Cases({"gptq", "awq", QuantizationConfig::kAutoRound},
                     &KeyChecker::checkGptq)
              .Case("compressed-tensors", &KeyChecker::checkCompressed)
              .Case("exl2", &KeyChecker::checkExl2)
              .Case(QuantizationConfig::kModelSlim, &KeyChecker::checkModelSlim)
              .Default(&KeyChecker::checkUnknown));
    if (refusal || unknownKeys.empty() || allowsUnknown)
      return refusal;
    std::string message =
        "'" + config.file + "' sets the unknown key " + quote(firstUnknownPath);
    if (unknownKeys.size() > 1)
      message += " and " + std::to_string(unknownKeys.size() - 1) + " more";
    return ConfigProblem{message, adviseIgnoring(unknownKeys.getArrayRef())};
  }

private:
  using Rule = void (KeyChecker::*)(const Setting &);

  void visit(const json::Object &object, StringRef path, Rule rule) {
    for (const json::Object::value_type *member : json::sortedElements(object))
      if (StringRef key = member->first; isSet(member->second))
        (this->*rule)({key, member->second, object,
                       (path + (path.empty() ? "" : ".") + key).str()});
  }

  void visitMembers(const Setting &setting, Rule rule) {
    if (const json::Object *object = setting.value.getAsObject())
      visit(*object, setting.path, rule);
    else
      refuse(setting, "is not an object");
  }

  void refuse(const Setting &setting, StringRef effect) {
    if (!refusal)
      refusal = {"'" + config.file + "' sets " + quote(setting.path) +
                     ", which " + effect.str(),
                 adviseIgnoring(setting.key)};
  }

  void expectOneOf(StringRef keys, const Setting &setting) {
    if (!setting.key.empty() && lists(keys, setting.key))
      return;
    for (auto [graphKeys, effect] : kGraphKeys)
      if (lists(graphKeys, setting.key))
        return refuse(setting, effect);
    if (unknownKeys.empty())
      firstUnknownPath = setting.path;
    unknownKeys.insert(setting.key);
  }

  void checkUnknown(const Setting &setting) { expectOneOf("", setting); }

  void checkGptq(const Setting &setting) {
    StringRef key = setting.key,
              text = setting.value.getAsString().value_or("");
    if (key == "dynamic" || key == "extra_config" || key == "regex_config") {
      visitMembers(setting, &KeyChecker::checkOverride);
    } else if (key == "act_bits") {
      if (setting.value.getAsInteger().value_or(0) < 16)
        refuse(setting, "rounds activations in a way that is not supported");
    } else if (key == "data_type") {
      // A layer that stays float has an entry too.
      if (!text.starts_with("int") &&
          setting.parent.getInteger("bits").value_or(0) < 16)
        refuse(setting, "makes the codes something other than integers");
    } else if (key == "backend") {
      if (text.equals_insensitive("llm-awq"))
        refuse(setting, "stores weights in a layout that is not supported");
    } else {
      expectOneOf(kGptqFamilyKeys, setting);
    }
  }

  void checkOverride(const Setting &setting) {
    visitMembers(setting, &KeyChecker::checkGptq);
  }

  void checkCompressed(const Setting &setting) {
    if (setting.key == "config_groups") {
      visitMembers(setting, &KeyChecker::checkGroup);
    } else if (setting.key == "transform_config") {
      if (!isOffline(setting.value))
        refuse(setting, "transforms activations at run time");
    } else if (setting.key == "sparsity_config") {
      const json::Object *sparsity = setting.value.getAsObject();
      if (!sparsity || sparsity->getString("format") != "dense")
        refuse(setting, "stores weights in a layout that is not supported");
    } else {
      expectOneOf(kCompressedKeys, setting);
    }
  }

  void checkGroup(const Setting &setting) {
    visitMembers(setting, &KeyChecker::checkGroupMember);
  }

  void checkGroupMember(const Setting &setting) {
    if (setting.key == "weights")
      return visitMembers(setting, &KeyChecker::checkWeights);
    if (setting.key != "input_activations")
      return expectOneOf(kCompressedGroupKeys, setting);
    if (!parseInputRounding(setting.parent))
      refuse(setting, "is not int8 with one static scale, or symmetric with "
                      "a dynamic one for each token or for the tensor");
    else if (!setting.parent.getObject("weights") ||
             checkpoint.getPackedNames().empty())
      refuse(setting, "rounds the inputs of layers with float weights");
    visitMembers(setting, &KeyChecker::checkInput);
  }

  void checkWeights(const Setting &setting) {
    expectOneOf(kCompressedArgumentKeys, setting);
  }
  void checkInput(const Setting &setting) {
    if (setting.key != "dynamic")
      checkWeights(setting);
  }
  void checkExl2(const Setting &setting) { expectOneOf(kExl2Keys, setting); }

  void checkModelSlim(const Setting &setting) {
    if (setting.key == "metadata" || setting.key == "optional")
      visitMembers(setting, &KeyChecker::checkUnknown);
    // The other keys name tensors.
    else if (!setting.key.contains('.') && !checkpoint.lookup(setting.key))
      expectOneOf(kModelSlimKeys, setting);
  }

  const Checkpoint &checkpoint;
  const QuantizationConfig &config;
  /// For the first key that is known not to work.
  std::optional<ConfigProblem> refusal;
  llvm::SetVector<StringRef> unknownKeys;
  std::string firstUnknownPath;
};
} // namespace

std::optional<ConfigProblem> findConfigProblem(const Checkpoint &checkpoint,
                                               bool allowsUnknown) {
  if (!checkpoint.getAdapterConfig().empty())
    return ConfigProblem{"'" + checkpoint.getAdapterConfig() +
                             "' adds an adapter to layers",
                         "merge it into the weights, or pass "
                         "ignore-keys=adapter for the model without it"};
  // Loaders differ in which of several configs they prefer.
  StringRef method = checkpoint.getConfig().method;
  for (const QuantizationConfig &config : checkpoint.getConfigs()) {
    if (auto problem = KeyChecker(checkpoint, config)
                           .run(config.method.empty() ? method : config.method,
                                allowsUnknown))
      return problem;
    // Its config.json may still describe the model that it was made from.
    if (method == QuantizationConfig::kModelSlim)
      break;
  }
  return std::nullopt;
}

} // namespace mlir::qgraph
