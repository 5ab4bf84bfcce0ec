"""The wheels, each installed into a clean virtual environment, with the checkout hidden."""

import shutil
import subprocess

import pytest

from support import BUILD, ROOT
from support.manual import examples
from support.package import packages, run_hidden


def install(folder, pattern):
    """The interpreter is copied, since the checkout holds the one that runs the tests."""
    packages()
    base = shutil.copytree(
        ROOT / ".deps/client",
        folder / "python",
        symlinks=True,
        ignore=shutil.ignore_patterns("site-packages"),
    )
    subprocess.run([base / "bin/python", "-m", "venv", folder / "venv"], check=True)
    [wheel] = (BUILD / "package").glob(pattern)
    pip = [folder / "venv/bin/pip", "install", "--quiet", "--no-compile", "--no-index"]
    subprocess.run([*pip, f"--find-links={ROOT / '.deps/client-wheels'}", wheel], check=True)


def run(folder, script):
    done = run_hidden(script, folder, {"PATH": f"{folder}/venv/bin:/usr/bin:/bin"})
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    install(folder, "rankrun-*.whl")
    return folder


def test_the_readmes_first_example_runs(whole):
    (whole / "first.py").write_text(examples("README.md", "rankrun")["python"])
    assert run(whole, "python first.py") == "[3. 2.]\n"


def test_compiled_modules_need_no_compiler(whole):
    shutil.copy(BUILD / "tests/runtimes/counter.tar", whole)
    (whole / "tar.py").write_text(
        "import os, numpy, rankrun\n"
        "os.environ['PATH'] = ''\n"
        "function = rankrun.module('counter.tar', 'increment')\n"
        "print(*rankrun.local().run(function, numpy.ones(4, 'f')))"
    )
    assert run(whole, "python tar.py") == "[2. 2. 2. 2.]\n"


def test_the_commands_are_on_the_path_and_use_its_python(whole):
    (whole / "own.py").write_text("import sys\ndef main(): return sys.prefix")
    run(whole, "PATH=/bin; venv/bin/rankrun run --module own.py --outputs prefix.json")
    assert (whole / "prefix.json").read_text() == f'"{whole}/venv"\n'
    assert run(whole, "kubectl-rankrun --version") == run(whole, "rankrun --version")
    assert run(whole, "kubectl_complete-rankrun sm").startswith("smoke\t")
    assert list(whole.glob("venv/lib/*/site-packages/rankrun/py.typed"))


def test_the_clients_wheel_is_pure_and_says_what_it_lacks(tmp_path):
    install(tmp_path, "rankrun_client-*-none-any.whl")
    assert not list(tmp_path.glob("venv/lib/*/site-packages/rankrun/**/*.so"))
    (tmp_path / "try.py").write_text(
        "import pickle, rankrun\n"
        "from rankrun import all_reduce\n"
        "assert b'all_reduce' in pickle.dumps(all_reduce)\n"
        "for make in rankrun.local, lambda: rankrun.cluster('dev'):\n"
        "    try: make()\n"
        "    except rankrun.Error as error: print(error)"
    )
    local, cluster = run(tmp_path, "KUBECONFIG=absent python try.py").splitlines()
    assert local.startswith("this wheel has only the cluster client")
    assert cluster.startswith("cannot use the kubeconfig absent")
