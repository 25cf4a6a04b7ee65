"""A product of byte matrices on one thread.

NumPy has no quick one, and SimSIMD takes each pair of rows alone. ONNX Runtime's kernel is three times as fast, and is
reached through a model of one node. The `onnx` package is too large to depend on for these few bytes.
"""

import functools
from typing import Any

from keepmind.recall.arrays import Ints
from keepmind.recall.encoding.encoder import start_session

_UINT8, _INT8, _INT32 = 2, 3, 6
_IR_VERSION, _OPSET = 7, 13


def product(bits: Ints, columns: Ints) -> Ints:
    """`bits @ columns`, for uint8 zeros and ones against int8. Larger values could saturate on some processors."""
    return _session().run(None, {"bits": bits, "columns": columns})[0]  # type: ignore[no-any-return]


@functools.cache
def _session() -> Any:
    # The numbers are those of the fields in onnx.proto.
    node = _field(1, b"bits") + _field(1, b"columns") + _field(2, b"product") + _field(4, b"MatMulInteger")
    inputs = _field(11, _tensor(b"bits", _UINT8)) + _field(11, _tensor(b"columns", _INT8))
    graph = _field(1, node) + _field(2, b"product") + inputs + _field(12, _tensor(b"product", _INT32))
    return start_session(_field(1, _IR_VERSION) + _field(7, graph) + _field(8, _field(2, _OPSET)))


def _tensor(name: bytes, element_type: int) -> bytes:
    return _field(1, name) + _field(2, _field(1, _field(1, element_type)))


def _field(number: int, value: int | bytes) -> bytes:
    """A protocol buffer field whose value, or length, is under 128."""
    return bytes([number << 3, value]) if isinstance(value, int) else bytes([number << 3 | 2, len(value)]) + value
