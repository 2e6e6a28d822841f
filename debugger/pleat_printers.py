"""Pretty-printers that show pleat's tensors in gdb. Load them with `source pleat_printers.py`.

They only read memory, so they also work on a core dump.
"""

import math
import re
import struct
from collections.abc import Callable
from dataclasses import dataclass

import gdb

TENSOR = re.compile(r"pleat::Tensor<.*>")
SHAPE = re.compile(r"pleat::Shape<\d+>")
LAZY = re.compile(r"pleat::(Lazy|\w+::detail::LazyTree)<.*>")
FLOAT16 = re.compile(r"pleat::common_detail::Float16<pleat::common_detail::(Half|BFloat16)Format>")


def name_of(value: gdb.Value) -> str:
    return str(value.type.strip_typedefs().unqualified().tag)


def words_of(value: gdb.Value, count: int) -> list[int]:
    """The first 64-bit integers of an object, whatever the standard library calls them."""
    return list(struct.unpack(f"{count}q", gdb.selected_inferior().read_memory(int(value.address), 8 * count)))


def extents_of(shape: gdb.Value) -> list[int]:
    return words_of(shape, shape.type.sizeof // 8)


def describe_float16(value: gdb.Value) -> str:
    bits = struct.pack("<H", int(value["bits_"]))
    (number,) = struct.unpack("<e", bits) if "HalfFormat" in name_of(value) else struct.unpack("<f", bytes(2) + bits)
    return f"{number:g}"


def describe_element(value: gdb.Value) -> str:
    code = value.type.strip_typedefs().code
    if code == gdb.TYPE_CODE_FLT:
        return f"{float(value):g}"
    return str(int(value) if code == gdb.TYPE_CODE_INT else value)  # Bytes are numbers, and not letters.


def edge_items(shape: list[int]) -> int:
    """How many elements to show at each end of an axis, to stay within `set print elements` if that can be done."""
    limit = gdb.parameter("print elements") or math.inf
    choices = max(shape, default=1), 3, 2
    return next((edge for edge in choices if math.prod(min(extent, 2 * edge) for extent in shape) <= limit), 1)


def describe_values(data: gdb.Value, shape: list[int], strides: list[int], edge: int) -> str:
    if not shape:
        return describe_element(data.dereference())

    def parts(start: int, stop: int) -> list[str]:
        return [describe_values(data + i * strides[0], shape[1:], strides[1:], edge) for i in range(start, stop)]

    extent = shape[0]
    shown = parts(0, extent) if extent <= 2 * edge else [*parts(0, edge), "...", *parts(extent - edge, extent)]
    return f"[{', '.join(shown)}]"


def describe_tensor(tensor: gdb.Value) -> str:
    leaf = tensor["leaf_"]
    if words_of(leaf["storage"], 1) == [0]:
        return "unset tensor"
    shape = extents_of(leaf["shape"])
    if words_of(leaf["placement"], 1) != [0]:
        return f"tensor of shape {shape} on a GPU"
    if min(shape, default=1) <= 0:
        return f"tensor of shape {shape}"
    values = describe_values(leaf["data"], shape, extents_of(leaf["strides"]), edge_items(shape))
    return f"tensor of shape {shape} = {values}"


DESCRIPTIONS: dict[re.Pattern[str], Callable[[gdb.Value], str]] = {
    TENSOR: describe_tensor,
    SHAPE: lambda shape: str(extents_of(shape)),
    LAZY: lambda lazy: f"lazy expression of shape {extents_of(lazy['root_']['shape'])}",
    FLOAT16: describe_float16,
}


@dataclass
class Printer:
    describe: Callable[[gdb.Value], str]
    value: gdb.Value

    def to_string(self) -> str:
        return self.describe(self.value)


def pleat(value: gdb.Value) -> Printer | None:
    """What has no address, such as a variable that was optimised away, is left to gdb."""
    if value.type.code in (gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF):
        value = value.referenced_value()
    for pattern, describe in DESCRIPTIONS.items():
        if pattern.fullmatch(name_of(value)) and value.address is not None:
            return Printer(describe, value)
    return None


gdb.pretty_printers.append(pleat)
