"""Modules from TVM's compiler: plain functions and Relax executables, as .so and .tar files."""

import io
import os
import shutil
import subprocess
import tarfile

import ml_dtypes
import numpy as np
import pytest

from support import BUILD, ROOT, jobs
from support.jobs import read_shard, run_job, write_shard

X = np.linspace(-1, 1, 15, dtype=np.float32).reshape(5, 3)
BIAS = np.array([0.5, -2], np.float32)
FOUR = np.arange(4, dtype=np.float32)


@pytest.fixture(scope="module")
def modules():
    """Where the build has run tvm_modules.py."""
    return BUILD / "tests/runtimes"


@pytest.fixture
def launch(tmp_path, modules):
    """Runs a job with a rank for each shard, which is a list of arrays."""

    def run(module, *shards, **spec):
        for rank, shard in enumerate(shards):
            write_shard(tmp_path / f"in/{rank}.npy", *shard)
        files = {"inputs": ["in/{rank}.npy"], "outputs": ["out/{rank}.npy"]}
        return run_job(tmp_path, module=modules / module, ranks=len(shards), **files, **spec)

    return run


@pytest.fixture
def results(tmp_path, launch):
    """The same for a job that succeeds. It returns each rank's arrays."""

    def run(module, *shards, **spec):
        launch(module, *shards, **spec).succeeded()
        return [read_shard(tmp_path / f"out/{rank}.npy") for rank in range(len(shards))]

    return run


def assert_close(found, expected):
    assert len(found) == len(expected)
    for one, other in zip(found, expected, strict=True):
        np.testing.assert_allclose(one, other, rtol=1e-4, atol=1e-6, strict=True)


def model_results():
    y = X @ np.arange(6, dtype=np.float32).reshape(3, 2) + BIAS
    return [y, np.exp(y), y > BIAS]


def assert_refused(run, *words, reason="BadModule"):
    assert run.failure["reason"] == reason, run.failure
    for word in words:
        assert word in run.failure["message"]


def write_tar(path, members):
    with tarfile.open(path, "w") as archive:
        for name, data in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return path


def members_of(path):
    with tarfile.open(path) as archive:
        return {entry.name: archive.extractfile(entry).read() for entry in archive}


@pytest.mark.parametrize("extension", ["so", "tar"])
def test_a_plain_function_works_in_place(results, device, extension):
    a = np.arange(101, dtype=np.float32)
    [found] = results(f"plain-{device}.{extension}", [a, 0 * a], function="shifted", device=device)
    assert_close(found, [a, 2 * a + 1])


@pytest.mark.parametrize("module", ["parallel.tar", "c.so"])
def test_a_plain_function_has_tvms_threads_and_workspace(results, module):
    a = np.arange(10_001, dtype=np.float32)
    [found] = results(module, [a, 0 * a], function="shifted", env={"TVM_NUM_THREADS": 2})
    assert_close(found, [a, 2 * a + 1])


@pytest.mark.parametrize("extension", ["so", "tar"])
def test_relax_results_are_flattened_in_order(results, device, extension):
    [found] = results(f"model-{device}.{extension}", [X, BIAS], device=device)
    assert_close(found, model_results())


def test_relax_compiled_to_machine_code(results):
    assert_close(results("machine-code.tar", [X, BIAS])[0], model_results())


@pytest.mark.parametrize("extension", ["so", "tar"])
def test_16_bit_floats(results, device, extension):
    x, y = (FOUR / 4).astype(np.float16), FOUR.astype(ml_dtypes.bfloat16)
    [found] = results(f"model-{device}.{extension}", [x, y], function="narrow", device=device)
    assert [array.tobytes() for array in found] == [(x * x).tobytes(), (y + y).tobytes()]


def test_a_relax_function_that_returns_nothing_gives_its_arguments(results):
    assert_close(results("model-cpu.so", [FOUR], function="nothing")[0], [FOUR])


def test_sorting(results):
    [found] = results("sorting.tar", [-FOUR])
    assert_close(found, [np.sort(-FOUR), np.array([3, 2, 1, 0], np.int32)])


def test_every_ccl_operation(results, device):
    a, b = np.random.default_rng(1).normal(size=(2, 2, 4)).astype(np.float32)
    found = results(f"model-{device}.tar", [a], [b], function="collectives", device=device)
    shared = [a + b, a * b, np.minimum(a, b), np.maximum(a, b), (a + b) / 2, np.vstack([a, b]), a]
    for rank in range(2):
        assert_close(found[rank], [*shared, np.split(a, 2)[rank], np.split(a, 2, axis=1)[rank]])


def test_a_tar_without_kernels_gathers_and_knows_the_rank(results, modules):
    assert sorted(members_of(modules / "disco.tar")) == ["devc.c", "lib0.c"]
    first, second = results("disco.tar", [FOUR], [-FOUR])
    assert_close(first, [np.stack([FOUR, -FOUR]), FOUR[:0]])
    assert_close(second[1:], [-FOUR[:1]])


def test_disco_sends_and_receives(results):
    first, second = results("disco.tar", [FOUR], [-FOUR], function="exchange")
    assert_close(first, [FOUR])
    assert_close(second, [FOUR])


def test_timing_leaves_the_results_of_one_call(launch, tmp_path):
    benchmark = {"number": 5, "repeat": 2, "minRepeatMs": 0}
    run = launch("counter.tar", [FOUR], function="increment", benchmark=benchmark).succeeded()
    assert run.status["benchmark"]["min"] > 0
    assert_close(read_shard(tmp_path / "out/0.npy"), [FOUR + 1])


def test_a_relax_function_is_timed(results, device):
    [found] = results(f"model-{device}.so", [X, BIAS], device=device, benchmark={"minRepeatMs": 5})
    assert_close(found, model_results())


def test_the_example_is_a_softmax_over_all_ranks():
    jobs_file = ROOT / "manifests/examples/tvm/job.yaml"
    subprocess.run([jobs.RANKRUN, "run", jobs_file], check=True, timeout=180)
    x, found = (
        np.stack([np.load(ROOT / f"build/examples/{folder}/{rank}.npy") for rank in range(4)])
        for folder in ("in", "tvm/out")
    )
    np.testing.assert_allclose(found, np.exp(x) / np.exp(x).sum(), rtol=1e-5)


@pytest.mark.parametrize(
    ("module", "function", "shard", "words"),
    [
        (
            "model-cpu.so",
            "main",
            [X],
            ["(float32 (5, 3))", "expected 2 arguments (x, bias) but got 1"],
        ),
        ("machine-code.tar", "main", [X], ["expected 2 arguments (x, bias) but got 1"]),
        ("model-cpu.so", "main", [X, BIAS.astype(np.int8)], ["int8 (2,)", "param=bias", "float32"]),
        ("model-cpu.so", "main", [X.T.copy(), BIAS], ["float32 (3, 5)", "R.Tensor((n, 3)"]),
        ("model-cpu.so", "main", [FOUR, BIAS], ["float32 (4,)", "R.Tensor((n, 3)"]),
        ("plain-cpu.so", "shifted", [FOUR], ["(float32 (4,))", "Expected 2 arguments"]),
        ("plain-cpu.so", "shifted", [FOUR, FOUR > 0], ["bool (4,)", "b.dtype", "expected float32"]),
        ("plain-cpu.so", "shifted", [FOUR, BIAS], ["float32 (2,)", "expected to match a.shape[0]"]),
    ],
)
def test_arguments_that_do_not_fit(launch, module, function, shard, words):
    run = launch(module, shard, function=function)
    assert_refused(run, f"{function} does not take these arguments", *words)
    assert "\n" not in run.failure["message"]


@pytest.mark.parametrize("function", ["mian", "stats", "vm.builtin.alloc_storage"])
def test_a_missing_function_lists_the_relax_functions(launch, function):
    assert_refused(
        launch("model-cpu.so", [X], function=function),
        f'no function "{function}"',
        "the module has: collectives, main, narrow, nothing, reduce_bools",
    )


def test_a_module_for_another_number_of_ranks(launch):
    run = launch("model-cpu.so", [np.ones((2, 4), np.float32)], function="collectives")
    assert_refused(run, "allgather is compiled for num_workers=2, but the job has 1 rank")


def test_a_collectives_error_keeps_its_reason(launch):
    run = launch("model-cpu.so", [FOUR > 0], function="reduce_bools")
    assert_refused(run, "cannot reduce bool", reason="FunctionError")


@pytest.mark.parametrize(
    ("module", "words"),
    [
        ("model-cuda.so", "compiled for cuda, but the job has device: cpu"),
        ("model-cuda.tar", "compiled for cuda, but the job has device: cpu"),
        ("plain-cuda.tar", "compiled for cuda, but the job has device: cpu"),
        ("opencl.tar", "holds code for opencl, but the job has device: cpu"),
        ("arm.tar", "lib0.o: the object file is built for AArch64, but this machine is x86-64"),
        ("c.tar", "lib0.c: expected an object file but found source code"),
        ("foreign.tar", "calls my.python.kernel, which neither it nor the worker's TVM 0.27"),
    ],
)
def test_a_module_that_cannot_run_here(launch, module, words):
    assert_refused(launch(module, [FOUR]), module, words)


@pytest.mark.parametrize(
    ("module", "function", "shard"),
    [("model-cpu.so", "main", [X, BIAS]), ("plain-cpu.so", "shifted", [FOUR, FOUR])],
)
@pytest.mark.usefixtures("gpus")
def test_a_cpu_module_on_a_gpu(launch, module, function, shard):
    run = launch(module, shard, function=function, device="cuda")
    assert_refused(run, "the job has device: cuda", "expected cpu")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (
            b"\x04\0\0\0\0\0\0\x000.14",
            b"\x04\0\0\0\0\0\0\x000.99",
            "version 0.99, but the worker's",
        ),
        (b"__tvm_ffi__library_bin\0", b"__tvm_ffi_library_bin\0\0", "from TVM 0.21 or older"),
        (
            b"FromCStrParts\0",
            b"FromCStrLater\0",
            "FromCStrLater; is it from another version of TVM",
        ),
        (
            b"\x12\0\0\0\0\0\0\0relax.VM",
            b"\x12\0\0\0\0\0\0\x7frelax.VM",
            "not in the format of TVM",
        ),
    ],
)
def test_a_module_from_another_version(launch, modules, tmp_path, old, new, words):
    library = (modules / "model-cpu.so").read_bytes()
    assert old in library
    (tmp_path / "other.so").write_bytes(library.replace(old, new))
    assert_refused(launch(tmp_path / "other.so", [X, BIAS]), words, "0.27")


def test_a_tar_as_users_repack_it(results, modules, tmp_path):
    members = {"my model/._lib0.o": b"attributes", "README": b"text"}
    for name, data in members_of(modules / "model-cpu.tar").items():
        members[f"my model/-{name}"] = data
    module = write_tar(tmp_path / "no-extension", members)
    assert_close(results(module, [X, BIAS], runtime="tvm")[0], model_results())


def test_a_tar_that_is_no_module(launch, modules, tmp_path):
    code = members_of(modules / "model-cpu.tar")["lib0.o"]
    for members, words in [
        ({"weights.bin": b"1"}, "holds no object file"),
        ({"lib0.o": b"INPUT(other.o)"}, "lib0.o: not a Linux object file"),
        ({"lib0.o": code[:200]}, "cannot link its objects"),
        ({"lib0.o": code, "lib1.o": code}, "multiple definition"),
        ({"../lib0.o": code}, "would be outside the folder"),
    ]:
        assert_refused(launch(write_tar(tmp_path / "bad.tar", members), [FOUR]), words)
    whole = (modules / "model-cpu.tar").read_bytes()
    for data in (whole[: len(whole) // 2], b"<html>Not found</html>"):
        (tmp_path / "bad.tar").write_bytes(data)
        assert_refused(launch(tmp_path / "bad.tar", [FOUR]), "cannot extract it")


def test_only_compiled_modules_need_tvms_runtime(launch, results, tmp_path, monkeypatch):
    # In the build folder the programs find their libraries by relative paths.
    for path in [jobs.RANKRUN, *BUILD.glob("lib/librankrun_*.so")]:
        copy = tmp_path / "tree" / path.relative_to(BUILD)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, copy)
    monkeypatch.setattr(jobs, "RANKRUN", tmp_path / "tree/bin/rankrun")

    assert_close(results(jobs.ALLREDUCE, [FOUR])[0], [FOUR])
    for module, words in [
        ("model-cpu.so", "needs the runtime of TVM 0.27, which does not load"),
        ("plain-cpu.tar", "needs the linker"),
    ]:
        assert_refused(launch(module, [X]), words, "tvm_runtime", reason="MissingRuntime")


def compile_cuda(source, capability, **environ):
    command = [BUILD / "tests/modules/compile_cuda", source, capability]
    return subprocess.run(command, env={**os.environ, **environ}, capture_output=True, timeout=300)


@pytest.mark.parametrize(("capability", "architecture"), [("7.5", b"sm_75"), ("10.0", b"sm_100a")])
def test_nvrtc_compiles_the_source_that_tvm_generates(modules, capability, architecture):
    done = compile_cuda(modules / "kernels.cu", capability)
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith(b"\x7fELF")
    assert architecture in done.stdout
    assert b".text.matmul_kernel" in done.stdout


def test_nvrtc_has_the_headers_that_tvm_can_ask_for(tmp_path):
    headers = "cuda_fp16.h cuda_bf16.h cuda_fp8.h cuda_fp6.h cuda_fp4.h mma.h math_constants.h"
    headers += " sm_61_intrinsics.h cooperative_groups.h cuda/barrier"
    source = "".join(f"#include <{name}>\n" for name in headers.split())
    source += "__global__ void f(const __grid_constant__ CUtensorMap m, float* x) { *x = LIMIT; }"
    (tmp_path / "all.cu").write_text(source)
    done = compile_cuda(
        tmp_path / "all.cu", "9.0", TVM_CUDA_NVRTC_EXTRA_OPTS=" -DLIMIT=INFINITY -w"
    )
    assert done.returncode == 0, done.stderr


def test_nvrtc_says_what_it_cannot_compile(tmp_path):
    (tmp_path / "bad.cu").write_text("\n__global__ void f() { unknown(); }")
    said = compile_cuda(tmp_path / "bad.cu", "9.0").stderr.decode()
    assert said.startswith("BadModule: cannot compile its CUDA source for this GPU (sm_90a)")
    assert 'tvm_kernels.cu(2): error: identifier "unknown" is undefined' in said
