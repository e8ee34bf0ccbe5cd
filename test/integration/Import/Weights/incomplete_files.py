"""Writes a graph of two layers, a checkpoint for each, and one without its g_idx."""

from support.weights import GPTQ, Layer, make_gptq, write_folder, write_graph

write_graph("graph.mlir", [Layer("a", (8, 32)), Layer("b", (8, 32))])
tensors, _ = make_gptq("a", 8, 32)
config = {**GPTQ, "desc_act": True}
write_folder("half", tensors, quantization_config=config)
write_folder("rest", make_gptq("b", 8, 32)[0], quantization_config=config)
del tensors["a.g_idx"]
write_folder("unordered", tensors, quantization_config=config)
