"""The shipped distributions of Duan and Zhang's method."""

from pathlib import Path

from sordino.kernels.pitch.duan_zhang.estimator import DuanZhang
from sordino.kernels.pitch.duan_zhang.likelihood import VERSION
from sordino.rt.base.weights import fill_fields

TABLES = Path(__file__).with_name("models") / "duan_zhang.npz"


def load_tables(method: DuanZhang, path: Path = TABLES) -> None:
    fill_fields(method.search.likelihood, path, VERSION)
