"""NumPy's name for each of MLIR's element types."""

FLOAT8_NAMES = ("e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu")
DTYPES = {
    "i1": "bool",
    "index": "int64",
    "bf16": "bfloat16",
    **{f"f8{name.upper()}": f"float8_{name}" for name in FLOAT8_NAMES},
    "complex<f32>": "complex64",
    "complex<f64>": "complex128",
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"{sign}i{bits}": f"int{bits}" for sign in ("", "s") for bits in (8, 16, 32, 64)},
    **{f"ui{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
}
