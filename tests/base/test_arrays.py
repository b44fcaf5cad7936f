import numpy as np
import pytest

from sordino.rt.base.archives import ArchiveFormat
from sordino.rt.base.errors import SordinoError

FORMAT = ArchiveFormat("word list", 2, most_bytes=1 << 20)


def test_arrays_come_back_from_the_very_name_given(tmp_path):
    FORMAT.write(tmp_path / "mine", {"means": np.eye(2), "words": ["yes", "nö"], "wild": [np.inf]})
    archive = FORMAT.read(tmp_path / "mine")
    assert (archive.version, archive.texts("words")) == (2, ["yes", "nö"])
    np.testing.assert_array_equal(archive.numbers("means", None, 2), np.eye(2))
    for name, cause in [("means", "shape"), ("words", "type"), ("wild", "not finite"), ("other", "missing")]:
        with pytest.raises(SordinoError, match=cause):
            archive.numbers(name, None)


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"psd": [1]}, "is not a word list"),
        ({"kind": "piano model", "version": 1}, "piano model"),
        ({"kind": "word list", "version": 3}, "version 3"),
        ({"kind": "word list", "version": 1, "words": np.array([{}])}, "damaged"),
        ({"kind": "word list", "version": 1, "means": np.zeros(1 << 18)}, "too large"),
    ],
)
def test_other_archives_are_refused_with_the_cause(tmp_path, arrays, cause):
    np.savez_compressed(tmp_path / "other.npz", **arrays)
    with pytest.raises(SordinoError, match=cause):
        FORMAT.read(tmp_path / "other.npz")


def test_a_file_that_is_cut_short_or_missing_is_refused(tmp_path):
    path = tmp_path / "words.npz"
    with pytest.raises(SordinoError, match="No such file"):
        FORMAT.read(path)
    FORMAT.write(path, {"means": np.arange(100)})
    whole = path.read_bytes()
    for size in range(0, len(whole), 37):
        path.write_bytes(whole[:size])
        with pytest.raises(SordinoError, match="damaged"):
            FORMAT.read(path)
