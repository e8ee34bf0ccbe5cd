"""Feeds the golden packed layers to a program, in the runtime's portable layout.

usage: golden.py PROGRAM

The layers are in $QGRAPH_TEST_DATA/packed-weights. Without that variable the exit status is 77.
This shares no code with the compiler's readers, which need LLVM.
"""

import json
import os
import struct
import subprocess
import sys
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

SKIPPED = 77
FILE_COUNT = 14
# Words are unsigned, and 16-bit floats stay as their bits.
FORMATS = {"I8": "b", "I16": "h", "I32": "I", "I64": "q", "F16": "H", "BF16": "H", "F32": "f"}
AWQ_NIBBLES = (0, 4, 1, 5, 2, 6, 3, 7)


@dataclass
class Layer:
    """Each table has a row for each output channel."""

    codes: list  # Unsigned, in the order of the input.
    scales: list
    zero_points: list | None
    group_of: list  # By input.
    bits: list  # By group.
    order: list | None = None  # The inputs as stored; by default sorted by group.


def read_file(path):
    """Gives the configuration, the tensors as lists or lists of rows, and their types."""
    data = path.read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(data[8:start])
    config = json.loads(header.pop("__metadata__")["quantization_config"])
    tensors = {}
    for name, entry in header.items():
        begin, end = entry["data_offsets"]
        items = struct.iter_unpack("<" + FORMATS[entry["dtype"]], data[start + begin : start + end])
        values = [value for (value,) in items]
        if len(entry["shape"]) == 2:
            width = entry["shape"][1]
            values = [values[first : first + width] for first in range(0, len(values), width)]
        tensors[name.removeprefix("layer.")] = values
    return config, tensors, {entry["dtype"] for entry in header.values()}


def transpose(rows):
    return [list(column) for column in zip(*rows, strict=True)]


def join_bits(values, bits):
    return sum(value << bits * index for index, value in enumerate(values))


def fields(words, bits):
    stream = join_bits(words, 32)
    return [stream >> first & (1 << bits) - 1 for first in range(0, 32 * len(words), bits)]


def round_to_half(value):
    return struct.unpack("<H", struct.pack("<e", value))[0]


def widen_half(bits):
    return struct.unpack("<e", struct.pack("<H", bits))[0]


def read_gptq(config, tensors):
    bits = config["bits"]

    def zero_points(words):
        if config["checkpoint_format"] == "gptq_v2":
            return fields(words, bits)
        if bits == 3:
            return [(field + 1) % 8 for field in fields(words, bits)]
        ones = join_bits([1] * (32 // bits), bits)
        return fields([(word + ones) % 2**32 for word in words], bits)

    return Layer(
        [fields(column, bits) for column in transpose(tensors["qweight"])],
        transpose(tensors["scales"]),
        transpose(map(zero_points, tensors["qzeros"])),
        tensors["g_idx"],
        [bits] * len(tensors["scales"]),
    )


def read_awq(config, tensors):
    def unpack(rows):
        return transpose(
            [word >> 4 * nibble & 15 for word in row for nibble in AWQ_NIBBLES] for row in rows
        )

    return Layer(
        unpack(tensors["qweight"]),
        transpose(tensors["scales"]),
        unpack(tensors["qzeros"]),
        [k // config["group_size"] for k in range(len(tensors["qweight"]))],
        [4] * len(tensors["scales"]),
    )


def read_compressed(config, tensors):
    bits = config["config_groups"]["group_0"]["weights"]["num_bits"]
    if "weight" in tensors:
        codes = [[q + 2 ** (bits - 1) for q in row] for row in tensors["weight"]]
    else:
        codes = [fields(row, bits) for row in tensors["weight_packed"]]
    zero_points = tensors.get("weight_zero_point")
    if zero_points:
        zero_points = transpose(fields(column, bits) for column in transpose(zero_points))
    depth, groups = len(codes[0]), len(tensors["weight_scale"][0])
    group_of = tensors.get("weight_g_idx", [k * groups // depth for k in range(depth)])
    return Layer(codes, tensors["weight_scale"], zero_points, group_of, [bits] * groups)


def read_exl2(_, tensors):
    words, position_of = tensors["q_weight"], tensors["q_invperm"]
    widths, starts = tensors["q_groups"][::2], [*tensors["q_groups"][1::2], len(words)]
    stored, stored_groups, scales = [], [], []
    for group, bits in enumerate(widths):
        columns = transpose(words[starts[group] : starts[group + 1]])
        rows = transpose(fields(column, bits) for column in columns)
        stored += rows
        stored_groups += [group] * len(rows)
        unit = widen_half(round_to_half(widen_half(tensors["q_scale_max"][group]) / 256))
        codes = fields(tensors["q_scale"][group], 4)
        scales.append([round_to_half((code + 1) ** 2 * unit) for code in codes])
    return Layer(
        transpose(stored[position] for position in position_of),
        transpose(scales),
        None,
        [stored_groups[position] for position in position_of],
        widths,
        sorted(range(len(position_of)), key=position_of.__getitem__),
    )


READERS = {
    "gptq": read_gptq,
    "awq": read_awq,
    "compressed-tensors": read_compressed,
    "exl2": read_exl2,
}


def format_tensor(values):
    """Gives the rank, the extents and the values."""
    if values is None:
        return "0"
    if isinstance(values[0], int):
        return " ".join(map(str, [1, len(values), *values]))
    flat = [value for row in values for value in row]
    return " ".join(map(str, [2, len(values), len(values[0]), *flat]))


def convert(path):
    config, tensors, types = read_file(path)
    layer = READERS[config["quant_method"]](config, tensors)
    inputs = list(range(len(layer.group_of)))
    order = layer.order or sorted(inputs, key=layer.group_of.__getitem__)
    groups = [
        (layer.bits[group], list(members))
        for group, members in groupby(order, layer.group_of.__getitem__)
    ]
    codes = [
        b"".join(
            join_bits([row[k] for k in members], bits).to_bytes(
                (bits * len(members) + 7) // 8, "little"
            )
            for bits, members in groups
        )
        for row in layer.codes
    ]
    arguments = [
        codes,
        [(bits, len(members)) for bits, members in groups],
        layer.scales,
        layer.zero_points,
        None if order == inputs else order,
        tensors["expected"],
    ]
    scale_type = "BF16" if "BF16" in types else "F16"
    return "\n".join([path.stem, scale_type, *map(format_tensor, arguments)])


def main():
    data = os.environ.get("QGRAPH_TEST_DATA")
    if not data:
        print("SKIPPED: QGRAPH_TEST_DATA does not name the folder of test data")
        return SKIPPED
    folder = Path(data, "packed-weights")
    paths = sorted(folder.glob("*.safetensors"))
    if len(paths) < FILE_COUNT:
        return f"expected {FILE_COUNT} files in {folder}, but found {len(paths)}"
    layers = "\n".join(map(convert, paths))
    return int(subprocess.run(sys.argv[1:], input=layers, text=True, check=False).returncode != 0)


if __name__ == "__main__":
    sys.exit(main())
