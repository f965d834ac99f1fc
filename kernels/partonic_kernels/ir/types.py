"""The scalar types of traced values."""

import enum

import numpy as np


class DType(enum.Enum):
    F64 = "float64"
    F32 = "float32"
    I64 = "int64"
    I32 = "int32"
    U64 = "uint64"
    U32 = "uint32"
    U8 = "uint8"
    BOOL = "bool"

    def __init__(self, name: str) -> None:
        self.numpy = np.dtype(name)
        self.bits = 8 * self.numpy.itemsize
        self.is_float = self.numpy.kind == "f"
        self.is_signed = self.numpy.kind == "i"


F64, F32, I64, I32, U64, U32, U8, BOOL = DType
