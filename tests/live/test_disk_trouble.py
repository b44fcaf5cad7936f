"""What a live run survives from the disk that it records to."""

import io
import json
import os
import threading

import numpy as np
import pytest
from audio_files import read
from helpers import RATE, noise, sordino, wait_until
from live_runs import peer, running
from live_trouble import Tone, news

from sordino import Chain, Live, SordinoError
from sordino.rt.live import device_runner

resource = pytest.importorskip("resource")


@pytest.mark.parametrize("name", ["take.wav", "take.flac", "take.mka"])
def test_a_full_disk_is_told_at_once_and_the_audio_goes_on(jackd, tmp_path, name):
    audio = noise(60 * RATE)
    options = ["--input-device", "player", "--output-device", "recorder", "-o", tmp_path / name]
    with peer(tmp_path, audio), running("run", "gain", *options) as process:
        take = tmp_path / name
        wait_until(lambda: take.stat().st_size > 50_000)
        limit_bytes = take.stat().st_size + 50_001
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (limit_bytes, limit_bytes))
        assert any("The audio goes on" in line for line in process.stderr)
        (status,) = json.loads(sordino("status", "--json", "--pid", process.pid).stdout)
        assert (status["recording"], status["output_dbfs"] > -30) == (False, True)
        process.terminate()
        assert process.wait(30) == 1
        assert "up to there is kept" in process.stderr.read().splitlines()[-1]
    take = read(take)[0][:, 0]
    take = take[np.flatnonzero(take)[0] :]
    assert len(take) > 10_000
    np.testing.assert_allclose(take, audio[: len(take)], atol=1e-6)


def test_a_stalled_disk_is_told_and_costs_only_a_silent_gap(jackd, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(device_runner, "BUFFER_S", 1)
    os.mkfifo(fifo := tmp_path / "take.wav")
    is_free, written = threading.Event(), io.BytesIO()

    def disk():
        with fifo.open("rb") as pipe:
            is_free.wait(60)
            written.write(pipe.read())

    (reader := threading.Thread(target=disk, daemon=True)).start()
    live = Live(Chain(Tone()), record=fifo, raw_subtype="FLOAT", seconds=2).__enter__()
    live.wait()
    wait_until(lambda: news(caplog))
    is_free.set()
    with pytest.raises(SordinoError, match="s are silent because writing fell behind"):
        live.close()
    reader.join()
    assert news(caplog)[0] == f"{fifo}: writing is falling behind; what waits over 1 s is lost"
    take = np.frombuffer(written.getvalue(), np.float32)
    is_right = np.isclose(take, 0.5 * np.sin(2 * np.pi * 100 * np.arange(2 * RATE) / RATE), atol=1e-6)
    assert is_right[:4800].all()
    assert not is_right.all()
    assert not take[~is_right].any()
