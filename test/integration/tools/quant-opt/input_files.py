"""Writes files that are oddly encoded, deeply nested or no MLIR at all."""

from pathlib import Path

text = "func.func private @f()\n"
Path("marked.mlir").write_text(text, encoding="utf-8-sig", newline="\r\n")
for encoding in ("utf-16", "utf-16-le", "utf-16-be"):
    Path(f"{encoding}.mlir").write_text(text, encoding=encoding)
Path("model.onnx").write_bytes(b"\x08\x07\x12\x07pytorch")

# None of these brackets nest.
many = "(" * 1000
constraints = "d0 <= 1, d0 >= 0, " * 1000
Path("brackets.mlir").write_text(
    f'// {many}\n#text = "\\"{many}\\\\"\n#set = affine_set<(d0) : ({constraints}d0 == 0)>\n{text}'
)
Path("limit.mlir").write_text("module {\n" * 512 + "}" * 512)
Path("deep.mlir").write_text("module {\n" * 100000)
Path("long.mlir").write_text(
    f'func.func @f() {{\n  %0 = arith.constant dense<"0x{"0" * 1000000}"> : tensor<oops>\n}}\n'
)
