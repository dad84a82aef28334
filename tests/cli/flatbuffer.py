"""The FlatBuffer of a .tflite file, written byte by byte."""

import struct
from typing import Any


def flatbuffer(root: dict[int, Any]) -> bytes:
    """A dict is a table, by slot. An int in one takes four bytes, which also serve a narrower field. A list is a
    vector of tables, and an array or bytes a vector of numbers. A table that a list repeats is written once."""
    out = bytearray(b"\0\0\0\0TFL3")
    starts: dict[int, int] = {}

    def refer(place: int, value: Any) -> None:
        if starts.get(id(value), 0) <= place:  # An offset can only point forward.
            starts[id(value)] = write(value)
        struct.pack_into("<I", out, place, starts[id(value)] - place)

    def write(value: Any) -> int:
        if isinstance(value, dict):
            slots, vtable = list(value), len(out)
            offsets = [4 + 4 * slots.index(k) if k in value else 0 for k in range(max(slots, default=-1) + 1)]
            out.extend(struct.pack(f"<{2 + len(offsets)}H", 4 + 2 * len(offsets), 4 + 4 * len(slots), *offsets))
            out.extend(bytes(-len(out) % 4))
            start, items = len(out), list(value.values())
            out.extend(struct.pack("<i", start - vtable))
        else:
            out.extend(bytes((4 - len(out)) % 8))
            start, items = len(out), value if isinstance(value, list) else []
            out.extend(struct.pack("<I", len(value)))
        if not isinstance(value, dict | list):
            out.extend(bytes(value) + bytes(1))
            out.extend(bytes(-len(out) % 4))
        for item in items:
            out.extend(struct.pack("<i", item if isinstance(item, int) else 0))
        for k, item in enumerate(items):
            if not isinstance(item, int):
                refer(start + 4 + 4 * k, item)
        return start

    refer(0, root)
    return bytes(out)
