"""R's own binary serialization (version 2), for the few types that pass to and from a worker.

R reads it at the speed of a copy, with no package. A dict is a named list, and NaN is NA.
"""

import io
import struct
from collections.abc import Mapping
from typing import Any

import numpy as np

_SYMBOL, _PAIR, _CHARACTERS, _LIST = 1, 2, 9, 19
_LOGICAL, _INTEGER, _REAL, _STRINGS = 10, 13, 14, 16
_NULL, _REFERENCE = 254, 255
_HAS_ATTRIBUTES, _HAS_TAG, _UTF8 = 1 << 9, 1 << 10, 1 << 15
_HEADER = b"B\n" + struct.pack("<3i", 2, 0x040000, 0x020300)
NA_INTEGER = -(2**31)
_NA_REAL = np.uint64(0x7FF00000000007A2)


def dumps(value: Any) -> bytes:
    return _HEADER + _write(value)


def _words(*numbers: int) -> bytes:
    return struct.pack(f"<{len(numbers)}i", *numbers)


def _characters(text: str) -> bytes:
    encoded = text.encode()
    return _words(_CHARACTERS | _UTF8, len(encoded)) + encoded


def _vector(kind: int, length: int, content: bytes, **attributes: Any) -> bytes:
    if not attributes:
        return _words(kind, length) + content
    parts = [_words(kind | _HAS_ATTRIBUTES, length), content]
    for name, value in attributes.items():
        parts += [_words(_PAIR | _HAS_TAG, _SYMBOL), _characters(name), _write(value)]
    return b"".join([*parts, _words(_NULL)])


def _write(value: Any) -> bytes:
    if value is None:
        return _words(_NULL)
    if isinstance(value, Mapping):
        content = b"".join(map(_write, value.values()))
        return _vector(_LIST, len(value), content, names=np.array(list(value), str))
    if isinstance(value, list) and any(isinstance(each, list | Mapping) for each in value):
        return _vector(_LIST, len(value), b"".join(map(_write, value)))
    array = np.asarray(value)
    shape = {"dim": np.array(array.shape)} if array.ndim > 1 else {}
    if array.dtype.kind == "U":
        content = b"".join(map(_characters, array.ravel("F").tolist()))
        return _vector(_STRINGS, array.size, content, **shape)
    if array.dtype.kind == "f":
        bits = np.where(np.isnan(array), _NA_REAL, array.astype("<f8").view("<u8"))
        return _vector(_REAL, array.size, bits.tobytes("F"), **shape)
    kind = _LOGICAL if array.dtype == bool else _INTEGER
    return _vector(kind, array.size, array.astype("<i4", copy=False).tobytes("F"), **shape)


def loads(message: bytes) -> Any:
    """Give vectors as arrays, even those of one value. A missing string is empty."""
    return _Reader(message).value()


class _Reader:
    def __init__(self, message: bytes) -> None:
        self._stream = io.BytesIO(message)
        self._stream.seek(len(_HEADER))
        self._symbols: list[str] = []

    def _word(self) -> int:
        return int.from_bytes(self._stream.read(4), "little", signed=True)

    def value(self) -> Any:
        flags = self._word()
        kind = flags & 0xFF
        if kind == _NULL:
            return None
        if kind == _REFERENCE:
            return self._symbols[(flags >> 8) - 1]
        if kind == _SYMBOL:
            self._symbols.append(self.value())
            return self._symbols[-1]
        if kind == _PAIR:
            return {self.value(): self.value(), **(self.value() or {})}
        length = self._word()
        if kind == _CHARACTERS:
            return self._stream.read(max(length, 0)).decode(errors="replace")
        content = self._content(kind, length)
        attributes = self.value() if flags & _HAS_ATTRIBUTES else {}
        if "names" in attributes:
            return dict(zip(attributes["names"].tolist(), content, strict=True))
        return content.reshape(attributes["dim"], order="F") if "dim" in attributes else content

    def _content(self, kind: int, length: int) -> Any:
        if kind in (_LIST, _STRINGS):
            values = [self.value() for _ in range(length)]
            return values if kind == _LIST else np.array(values, str)
        if kind == _REAL:
            reals = np.frombuffer(self._stream.read(8 * length), "<f8")
            return np.where(np.isnan(reals), np.nan, reals)  # NA would signal in arithmetic
        integers = np.frombuffer(self._stream.read(4 * length), "<i4")
        if (integers == NA_INTEGER).any():
            return np.where(integers == NA_INTEGER, np.nan, integers)
        return integers.astype(bool) if kind == _LOGICAL else integers
