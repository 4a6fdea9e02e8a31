"""Structs that Python and CUDA share: declared once as NumPy dtypes, from which the C is generated."""

from typing import Any, TypeAlias

import numpy as np

DType: TypeAlias = np.dtype[Any]

C_TYPES: dict[DType, str] = {
    np.dtype(np.bool_): "bool",
    np.dtype(np.int8): "signed char",
    np.dtype(np.int16): "short",
    np.dtype(np.int32): "int",
    np.dtype(np.int64): "long long",
    np.dtype(np.uint8): "unsigned char",
    np.dtype(np.uint16): "unsigned short",
    np.dtype(np.uint32): "unsigned int",
    np.dtype(np.uint64): "unsigned long long",
    np.dtype(np.float32): "float",
    np.dtype(np.float64): "double",
}


def struct(**fields: Any) -> DType:
    """A dtype with the layout of a C struct. A field is a dtype, another struct, or a pair of either and a length."""
    formats = [np.dtype(field) for field in fields.values()]
    offsets, size = [], 0
    for field in formats:
        offsets.append(size + -size % _alignment(field))
        size = offsets[-1] + field.itemsize
    size += -size % max(map(_alignment, formats))
    return np.dtype({"names": list(fields), "formats": formats, "offsets": offsets, "itemsize": size})


def declarations(structs: dict[str, DType]) -> str:
    """The C source that defines these structs. Nested ones must come before their users."""
    names, lines = dict(C_TYPES), []
    for name, dtype in structs.items():
        members = "".join(
            f" {names[dtype[field].base]} {field}{''.join(f'[{length}]' for length in dtype[field].shape)};"
            for field in dtype.names or ()
        )
        lines.append(f"struct alignas({_alignment(dtype)}) {name} {{{members} }};")
        lines.append(f"static_assert(sizeof({name}) == {dtype.itemsize});")
        names[dtype] = name
    return "\n".join(lines)


def _alignment(dtype: DType) -> int:
    """A struct of 8 or 16 bytes is aligned to its size, so that one instruction loads all of it."""
    item = dtype.base
    if item.names is None or item.itemsize in (8, 16):
        return item.itemsize
    return max(_alignment(item[field]) for field in item.names)
