import shutil
import subprocess
import sys
import tomllib
import zipfile

import pytest
from helpers import ROOT

pytestmark = pytest.mark.slow

SOURCE = [ROOT / "__init__.py", ROOT / "host.py", *ROOT.glob("kernels/**/*.py"), *ROOT.glob("rt/**/*.py")]


def test_pyproject_lists_every_package():
    folders = {".".join(("sordino", *path.parent.relative_to(ROOT).parts)) for path in SOURCE}
    assert set(tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]) == folders


def test_a_wheel_runs_outside_the_checkout(tmp_path):
    shutil.copytree(ROOT, tmp_path / "source", ignore=shutil.ignore_patterns(".*", "build", "*.egg-info"))
    build = "from setuptools.build_meta import build_wheel; build_wheel('..')"
    subprocess.run([sys.executable, "-c", build], cwd=tmp_path / "source", check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    demo = "import sordino.host as host; print(host.__file__); host.main(['demo'])"
    result = subprocess.run(
        [sys.executable, "-c", demo], cwd=tmp_path / "site", capture_output=True, text=True, check=True
    )
    assert result.stdout.startswith(str(tmp_path / "site"))
    assert (tmp_path / "site/sordino-demo/denoised.wav").exists()
