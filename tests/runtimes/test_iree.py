"""Modules from IREE's own compiler: arguments, parameters, drivers and refusals."""

import ctypes
import json
import os
import struct
import sys

import numpy as np
import pytest

from support.iree import (
    COMPILED,
    FOR_CPU,
    SHARE,
    SOURCES,
    assert_same,
    iree_compile,
    results_of,
    run_on,
    tool,
)
from support.jobs import rankrun, read_shard, run_job, write_shard

ROWS = np.arange(6, dtype="f4").reshape(2, 3)
FOUR = np.arange(1, 5, dtype="f4")
WITH_NCCL = COMPILED / "share-nccl.vmfb"


@pytest.fixture(scope="module")
def functions():
    return COMPILED / "functions-cpu.vmfb"


@pytest.fixture(scope="module")
def with_parameters(tmp_path_factory):
    return iree_compile(SOURCES / "parameters.mlir", tmp_path_factory.mktemp("iree"))


def mixed(rows):
    return [
        np.random.default_rng(rows).random((rows, 3), "f4"),
        np.array([True, False]),
        np.array([0.5, -3], "f2"),
        np.array([rows, 2**31], "u4"),
        np.array(-(2**40), "i8"),
    ]


def bfloat16(*values):
    return (np.array(values, "f4").view("u4") >> 16).astype("u2").view("V2")


def assert_refused(run, reason, *phrases):
    assert run.failure["reason"] == reason, run.failure
    for phrase in phrases:
        assert phrase in run.failure["message"]


@pytest.mark.parametrize("driver", ["local-task", "local-sync"])
def test_several_arguments_and_results_with_dynamic_shapes(tmp_path, functions, driver):
    shards = [mixed(rows) for rows in (0, 1, 1000)]
    spec = {"module": functions, "function": "mixed", "iree": {"driver": driver}}
    for (a, b, c, d, e), results in zip(shards, results_of(tmp_path, shards, **spec), strict=True):
        assert_same(results, [e, ~d, c + c, ~b, a * a])


def test_several_arguments_and_results_on_the_default_driver(tmp_path, device):
    a, b, c, d, e = shard = mixed(5)
    spec = {"module": COMPILED / f"functions-{device}.vmfb", "device": device}
    [results] = results_of(tmp_path, [shard], function="mixed", **spec)
    assert_same(results, [e, ~d, c + c, ~b, a * a])


def test_bfloat16_complex_numbers_and_scalars(tmp_path, device):
    spec = {"module": COMPILED / f"functions-{device}.vmfb", "device": device}
    pair, flag = np.array([1j, 2], "c8"), np.array(True)
    shard = [bfloat16(1.5, -3), pair, np.array(-7, "i4"), np.array(0.25, "f4"), flag]
    [results] = results_of(tmp_path, [shard], function="unusual", **spec)
    assert_same(results, [bfloat16(3, -6), pair, np.array(49, "i4"), np.array(0.5, "f4"), flag])


def test_the_flag_form_gives_what_iree_run_module_gives(tmp_path, functions):
    inputs, outputs = ["a {0}.npy", "b%20#?.npy"], ["out/{a}.npy", "out/b"]
    for rows, name in enumerate(inputs, 2):
        write_shard(tmp_path / name, *mixed(rows))
    flags = ["--driver=local-task://", f"--module_filepath={functions}", "--function=mixed"]
    done = rankrun(
        "run", "-n", "2", *flags, "--inputs", *inputs, "--outputs", *outputs, "--json", cwd=tmp_path
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["phase"] == "Succeeded"

    reference = tmp_path / "reference.npy"
    for given, written in zip(inputs, outputs, strict=True):
        files = [f"--input=*{tmp_path / given}", f"--output=@{reference}"]
        files += [f"--output=+{reference}"] * 4
        tool("iree-run-module", f"--module={functions}", "--function=mixed", *files)
        assert_same(read_shard(tmp_path / written), read_shard(reference))


def test_the_flag_form_with_a_pattern_and_no_arguments(tmp_path, functions):
    for rank in range(2):
        write_shard(tmp_path / f"{rank}.npy")
    flags = ["--module_filepath", functions, "--function", "constant", "--inputs", "0.npy", "1.npy"]
    done = rankrun("run", *flags, "--outputs", "out{rank}.npy", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert_same(read_shard(tmp_path / "out1.npy"), [np.array([4, 2], "i4")])


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("-n 3 --inputs a b --outputs c d", "spec.inputs"),
        ("-n 0 --inputs a --outputs c", "spec.ranks"),
        ("--inputs a b --outputs c c", "spec.outputs"),
        ("--inputs a b --outputs c ./a", "spec.outputs"),
        ("--inputs a --outputs \udcff", "UTF-8"),
        ("--inputs a", "--outputs"),
        ("job.yaml --inputs a --outputs c", "excludes"),
    ],
)
def test_the_flag_form_is_validated(tmp_path, flags, cause):
    done = rankrun("run", "--module_filepath", "m.vmfb", *flags.split(), cwd=tmp_path)
    assert done.returncode == 2
    assert cause in done.stderr


def test_timing_leaves_the_results_alone(tmp_path, device):
    spec = {"module": COMPILED / f"functions-{device}.vmfb", "device": device}
    timing = {"number": 5, "repeat": 2, "minRepeatMs": 0}
    run = run_on(tmp_path, [[ROWS]], function="twice", benchmark=timing, **spec)
    assert run.succeeded().status["benchmark"]["min"] > 0
    assert_same(read_shard(tmp_path / "out/0.npy"), [2 * ROWS])


def test_a_pytorch_export_has_no_declaration_and_may_have_fences(tmp_path):
    bare = [*FOR_CPU, "--iree-vm-emit-polyglot-zip=false"]  # The other form of a .vmfb.
    module = iree_compile(SOURCES / "torch.mlir", tmp_path, bare)
    spec = {"module": module, "function": "main$async", "benchmark": {"minRepeatMs": 0}}
    assert_same(results_of(tmp_path, [[FOUR]], **spec)[0], [-FOUR])
    assert_refused(run_on(tmp_path, [[FOUR, FOUR]], **spec), "BadModule", "takes 1 argument")
    run = run_on(tmp_path, [[FOUR[:3]]], module=module)
    assert_refused(run, "BadModule", "expected 4 but have 3")


def test_the_module_is_not_opened_for_writing(tmp_path, functions):
    # Permissions would not show it to root.
    libc, close_write, close_nowrite = ctypes.CDLL(None), 0x8, 0x10
    with open(libc.inotify_init1(os.O_NONBLOCK), "rb", buffering=0) as events:
        libc.inotify_add_watch(events.fileno(), bytes(functions), close_write | close_nowrite)
        results_of(tmp_path, [[ROWS]], module=functions, function="twice")
        masks = {event[1] for event in struct.iter_unpack("iIII", events.read(4096))}
    assert masks == {close_nowrite}


def test_a_launchers_mpi_variables_do_not_reach_iree(tmp_path, functions):
    env = {"OMPI_COMM_WORLD_SIZE": 8, "MPIEXEC_HOSTNAME": "login"}
    [results] = results_of(tmp_path, [[ROWS]], module=functions, function="twice", env=env)
    assert_same(results, [2 * ROWS])


def write_safetensors(path, name, array):
    entry = {"dtype": "F32", "shape": array.shape, "data_offsets": [0, array.nbytes]}
    header = json.dumps({name: entry}).encode()
    path.write_bytes(struct.pack("<Q", len(header)) + header + array.tobytes())


def test_parameters_from_several_files_and_scopes(tmp_path, with_parameters):
    write_safetensors(tmp_path / "weight.safetensors", "weight", FOUR)
    write_safetensors(tmp_path / "no extension", "bias", -FOUR)
    tool("iree-create-parameters", "--splat=scale=4xf32=2", f"--output={tmp_path / 'scale.irpa'}")
    parameters = [
        {"scope": "model", "uri": "weight.safetensors"},
        {"uri": "scale.irpa"},
        {"scope": "model", "uri": "no extension"},
    ]
    spec = {"module": with_parameters, "iree": {"parameters": parameters}}
    assert_same(results_of(tmp_path, [[FOUR]], **spec)[0], [(FOUR * FOUR - FOUR) * 2])

    parameters.pop()
    assert_refused(run_on(tmp_path, [[FOUR]], **spec), "BadModule", "bias", "spec.iree.parameters")
    parameters[0]["uri"] = "in/0.npy"
    assert_refused(run_on(tmp_path, [[FOUR]], **spec), "BadInput", "parameters[0] (0.npy)", "IRPA")
    parameters.clear()
    assert_refused(run_on(tmp_path, [[FOUR]], **spec), "BadModule", "spec.iree.parameters")


@pytest.mark.parametrize(
    ("shard", "message"),
    [
        ([ROWS, ROWS], "takes 1 argument (float32[?, 3]), but was given 2 (float32[2, 3], float"),
        ([ROWS.astype("f8")], "expected float32[?, 3], but found float64[2, 3]"),
        ([ROWS.reshape(3, 2)], "expected float32[?, 3], but found float32[3, 2]"),
        ([ROWS[0]], "expected float32[?, 3], but found float32[3]"),
    ],
)
def test_arguments_that_do_not_fit(tmp_path, functions, shard, message):
    run = run_on(tmp_path, [shard], module=functions, function="twice")
    assert_refused(run, "BadModule", "the function twice", message)


def test_a_function_or_driver_that_is_not_there(tmp_path, functions):
    assert_refused(run_job(tmp_path, module=functions), "BadModule", "main", "mixed, unusual")
    run = run_job(tmp_path, module=functions, iree={"driver": "local-tusk"})
    assert_refused(run, "MissingRuntime", "local-tusk", "local-sync, local-task")


def test_files_that_are_no_module(tmp_path, functions):
    whole = functions.read_bytes()
    for content, found in [(b"", "empty"), (b"func.func @", "func.fun"), (whole[:-900], "cut")]:
        (tmp_path / "m.vmfb").write_bytes(content)
        assert_refused(run_job(tmp_path, module="m.vmfb"), "BadModule", "expected a", found)


def test_a_module_for_another_device(tmp_path):
    run = run_on(tmp_path, [[FOUR]], module=WITH_NCCL)
    assert_refused(run, "BadModule", "for the driver local-task", "found one for cuda")


def test_a_module_for_another_release(tmp_path, functions):
    module = bytearray(functions.read_bytes())
    root = module.index(b"IREE") - 4
    table = root + struct.unpack_from("<I", module, root)[0]
    slots = table - struct.unpack_from("<i", module, table)[0] + 4
    # BytecodeModuleDef.bytecode_version, in IREE's bytecode_module_def.fbs.
    version = table + struct.unpack_from("<H", module, slots + 2 * 13)[0]
    struct.pack_into("<HH", module, version, 0, 3)
    (tmp_path / "old.vmfb").write_bytes(module)
    run = run_job(tmp_path, module="old.vmfb")
    assert_refused(run, "BadModule", "expected a module for IREE 3.", "module has 3.0")


@pytest.mark.parametrize("driver", ["local-task", "local-sync"])
def test_irees_own_collectives_on_the_cpu(tmp_path, driver):
    module = iree_compile(SHARE, tmp_path, FOR_CPU)
    run = run_on(tmp_path, [[FOUR]], module=module, iree={"driver": driver})
    assert_refused(run, "BadModule", driver, "`rankrun compile`")


def test_a_python_without_iree(tmp_path, functions):
    bare = {"RANKRUN_PYTHON": sys.executable}
    run = run_job(tmp_path, module=functions, environ=bare)
    assert_refused(run, "MissingRuntime", "iree-base-runtime", sys.executable)
    done = rankrun("compile", SHARE, "-o", tmp_path / "m.vmfb", env=os.environ | bare)
    assert done.returncode == 1
    assert "iree-base-compiler" in done.stderr


def probe(folder, function):
    module = SOURCES / "device_probe.py"
    run_job(folder, module=module, function=function, ranks=2, outputs=["{rank}.json"]).succeeded()
    return [json.loads((folder / f"{rank}.json").read_text()) for rank in range(2)]


def test_the_pool_has_the_ranks_share_of_threads(tmp_path):
    one, three = probe(tmp_path, "threads")
    assert three["added"] - one["added"] == 2


def test_the_libraries_behind_irees_nccl_path(tmp_path):
    for rank, seen in enumerate(probe(tmp_path, "channels")):
        assert seen["initialized"] == [0, 1]
        assert seen["place"] == [rank, 2]
        assert (seen["codes"], seen["ids"]) == ([0, 0], [[7] * 128, [70] * 128])
        assert "only broadcasts of bytes" in seen["refusal"]
        assert seen["nccl"][0] == seen["nccl"][1]
        assert seen["variable"] is None


@pytest.mark.usefixtures("gpus")
def test_an_unmodified_module_calls_nccl_itself(tmp_path):
    shards = [[(rank + 1) * FOUR] for rank in range(4)]
    for rank, [share] in enumerate(results_of(tmp_path, shards, module=WITH_NCCL, device="cuda")):
        np.testing.assert_allclose(share, np.full(4, (rank + 1) / 10), rtol=1e-6)
