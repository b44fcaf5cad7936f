"""The one route for remarks."""

import subprocess
import sys

import numpy as np
import soundfile

from sordino.rt.base.remarks import held_remarks, remark


def test_a_script_that_ignores_the_result_still_shows_a_remark_once(tmp_path):
    soundfile.write(tmp_path / "in.wav", [0, np.nan, 0], 8000, "FLOAT")
    script = "import sordino; sordino.render_file(sordino.Chain(), 'in.wav', 'out.wav')"
    result = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert result.stderr == "in.wav: 1 NaN or infinite samples were taken as zero\n"


def test_held_remarks_are_kept_once_and_not_shown(caplog):
    with held_remarks() as held:
        remark("100%s", "b", "100%s")
    assert (held, caplog.messages) == (["100%s", "b"], [])
    remark(*held)
    assert caplog.messages == held
