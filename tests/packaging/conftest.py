import os
import shutil
import subprocess
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def checkout():
    return Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session")
def run():
    """Runs a command, which must end with this status, and gives all that it printed."""

    def run_command(*command, status=0, cwd=None, **environment):
        done = subprocess.run(
            [str(word) for word in command],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            cwd=cwd,
            env=os.environ | {name: str(value) for name, value in environment.items()},
            check=False,
        )
        assert done.returncode == status, done.stdout
        return done.stdout

    return run_command


@pytest.fixture(scope="session")
def build_and_test(run):
    """Configures and builds a CMake project in its folder build/, and passes its tests."""

    def build(source, *options):
        folder = source / "build"
        launcher = ["-DCMAKE_CXX_COMPILER_LAUNCHER=ccache"] if shutil.which("ccache") else []
        run("cmake", "-S", source, "-B", folder, "-G", "Ninja", *launcher, *options)
        jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", os.cpu_count())
        run("cmake", "--build", folder, "--parallel", jobs, CCACHE_BASEDIR=source)
        run("ctest", "--test-dir", folder, "--no-tests=error", "--output-on-failure")
        return folder

    return build
