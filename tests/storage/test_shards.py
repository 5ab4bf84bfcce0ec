"""Shards that NumPy wrote, on files, through `rankrun run`."""

import io
import json
import os
import pickle

import ml_dtypes
import numpy as np
import pytest

DTYPES = [
    *map(np.dtype, "? i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 g c8 c16 G".split()),  # noqa: SIM905
    np.dtype(ml_dtypes.bfloat16),
]
# The last two take the header past its first 128 bytes, and to NumPy's most dimensions.
SHAPES = [(), (0,), (7,), (3, 0, 2), (33, 70), (2, 3, 1, 4, 5), (1,) * 20 + (3, 2), (1,) * 64]


def random_array(random, dtype, shape):
    data = random.integers(2 if dtype.kind == "b" else 256, size=(*shape[-63:], 32), dtype=np.uint8)
    return np.frombuffer(data.tobytes(), dtype, np.prod(shape, dtype=int)).reshape(shape)


def saved(*arrays, version=None):
    file = io.BytesIO()
    for array in arrays:
        np.lib.format.write_array(file, array, version)
    return file.getvalue()


def archived():
    file = io.BytesIO()
    np.savez(file, np.arange(3))
    return file.getvalue()


def header_alone(shape):
    file = io.BytesIO()
    header = {"descr": "<f8", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_2_0(file, header)
    return file.getvalue()


def big_endian(array):
    if array.dtype == ml_dtypes.bfloat16:  # It has no other byte order.
        return array
    return array.byteswap().view(array.dtype.newbyteorder())


def crc64nvme(data):
    crc = ones = (1 << 64) - 1
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x9A6C9329AC4BC9B5 * (crc & 1)
    return f"{crc ^ ones:016x}"


@pytest.mark.parametrize(
    ("version", "fortran", "swapped"),
    [((1, 0), False, False), ((2, 0), True, False), ((3, 0), False, True), ((1, 0), True, True)],
)
def test_every_record_comes_back_as_numpy_saves_it(tmp_path, copy, version, fortran, swapped):
    random = np.random.default_rng(1)
    arrays = [random_array(random, dtype, shape) for dtype in DTYPES for shape in SHAPES]
    stored = [big_endian(array) if swapped else array for array in arrays]
    stored = [array.copy(order="F" if fortran else "C") for array in stored]
    (tmp_path / "in.npy").write_bytes(saved(*stored, version=version))
    copy("in.npy", "out.npy").succeeded()
    assert (tmp_path / "out.npy").read_bytes() == saved(*arrays)


def test_the_report_describes_each_output(tmp_path, copy):
    halves = np.array([1.5, -2], ml_dtypes.bfloat16)
    for rank in range(2):
        (tmp_path / f"in {rank}.npy").write_bytes(saved(halves, np.full((rank, 3), 7, np.int16)))
    copy(f"{tmp_path.as_uri()}/in%20{{rank}}.npy", "new/földer/{rank}.npy", ranks=2).succeeded()

    outputs = json.loads((tmp_path / "report.json").read_text())["outputs"]
    assert sorted(os.listdir(tmp_path / "new/földer")) == ["0.npy", "1.npy"]
    assert len(outputs) == 2
    for rank, output in enumerate(outputs):
        path = tmp_path / f"new/földer/{rank}.npy"
        assert np.array_equal(np.load(path).view(ml_dtypes.bfloat16), halves)
        assert (output["uri"], output["size"]) == (str(path), path.stat().st_size)
        checksum = crc64nvme(path.read_bytes())
        assert output["checksum"] == {"algorithm": "CRC64NVME", "value": checksum}
        assert output["tensors"] == [
            {"dtype": "bfloat16", "shape": [2]},
            {"dtype": "int16", "shape": [rank, 3]},
        ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        pytest.param(content, cause, id=cause)
        for content, cause in [
            (None, "No such file"),
            (b"", "the file is empty"),
            (saved(np.arange(100))[:-1], "800 bytes, but only 799 follow"),
            (saved(np.arange(100))[:50], "truncated inside the header"),
            (header_alone((1 << 50,)), "9007199254740992 bytes, but only 0 follow"),
            (header_alone((1 << 40, 1 << 40)), "overflows 64 bits"),
            (header_alone((1,) * 30000), "the limit is 65536"),
            (saved(np.arange(3)) + b"\r\n", "followed by 2 bytes"),
            (saved(np.array([[1], [2, 3]], object)), "an object array"),
            (saved(np.array(["text"])), "a string array"),
            (saved(np.array(["2030-01-01"], "M8[D]")), "a datetime"),
            (saved(np.zeros(2, [("温度", "f4")]), version=(3, 0)), "a structured array"),
            (archived(), "a zip archive"),
            (pickle.dumps(np.arange(3)), "a Python pickle"),
        ]
    ],
)
def test_a_bad_shard_names_its_rank_and_writes_nothing(tmp_path, copy, content, cause):
    (tmp_path / "0.npy").write_bytes(saved(np.arange(3)))
    if content is not None:
        (tmp_path / "1.npy").write_bytes(content)
    failure = copy("{rank}.npy", "out/{rank}.npy", ranks=2).failure
    assert (failure["rank"], failure["reason"]) == (1, "BadInput")
    assert str(tmp_path / "1.npy") in failure["message"]
    assert cause in failure["message"]
    assert list(tmp_path.glob("out/*")) == []


def test_one_unwritable_output_keeps_the_others_as_they_were(tmp_path, copy):
    (tmp_path / "in.npy").write_bytes(saved(np.arange(3)))
    (tmp_path / "out/1.npy").mkdir(parents=True)
    (tmp_path / "out/0.npy").write_text("old")
    failure = copy(["in.npy"] * 2, "out/{rank}.npy", ranks=2).failure
    assert (failure["rank"], failure["reason"]) == (1, "StorageError")
    assert "1.npy: it is a folder" in failure["message"]
    assert sorted(os.listdir(tmp_path / "out")) == ["0.npy", "1.npy"]
    assert (tmp_path / "out/0.npy").read_text() == "old"
