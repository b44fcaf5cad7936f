"""The far side is played into a real server's output, looped into the microphone, and listened for in Sordino."""

import collections
import shutil

import numpy as np
import pytest
from echoes import talk
from helpers import RATE, level_db, wait_until
from sound_servers import PROGRAMS, add_sink, listening, pactl, private_server, record, remove

from sordino import Chain, Denoise, Echo, Gain, Insert, Live, UsageError
from sordino.rt.cli.mic import with_echo
from sordino.rt.io.pulse import reference

pytestmark = pytest.mark.slow

FAR = talk(RATE, 60, seed=1)
TONE = 0.1 * np.sin(2 * np.pi * 500 * np.arange(60 * RATE) / RATE)


@pytest.fixture(params=PROGRAMS)
def server(request):
    for program in ("pactl", "dbus-daemon", *(command[0] for command in PROGRAMS[request.param])):
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")
    with private_server(request.param) as server:
        yield server


def loop_into_the_room(sink):
    pactl("load-module", "module-loopback", f"source={sink}.monitor sink=room latency_msec=100 adjust_time=0")


def await_cancelling():
    """The microphone is loud, and for a second and a half Sordino is not."""
    wait_until(lambda: level_db(record("mic", 0.3)) > -40, 10)
    heard = collections.deque(maxlen=6)
    with listening("sordino") as hear:

        def is_quiet():
            heard.append(hear(0.25))
            return len(heard) == heard.maxlen and level_db(np.concatenate(heard)) < level_db(FAR) - 20

        wait_until(is_quiet, 25)
    assert level_db(record("mic", 0.3)) > -40


def test_the_default_outputs_echo_is_removed_and_a_new_default_is_followed(server):
    add_sink("television")
    wait_until(lambda: server.choose("speakers", "mic"))
    with Live(Chain(Echo()), virtual_mic=True, stay_awake=True) as live:
        for sink in ("speakers", "television"):
            wait_until(lambda: server.choose(sink, "mic"))  # noqa: B023
            loop_into_the_room(sink)
            player = server.play(FAR, sink)
            await_cancelling()
            assert live.state_of(Echo).canceller.delay.is_found
            player.terminate()


def test_with_headphones_the_microphone_passes_and_the_reference_does_not(server):
    def hears_the_tone_alone():
        audio = record("sordino", 0.5)[-RATE // 4 :]
        error = audio[2:] + audio[:-2] - 2 * np.cos(2 * np.pi * 500 / RATE) * audio[1:-1]
        return np.abs(audio).max() == pytest.approx(0.1, abs=0.002) and np.abs(error).max() < 2e-4

    far_side = server.play(FAR, "speakers")
    wait_until(lambda: level_db(record("speakers.monitor", 0.5)) > -40, 10)
    with Live(Chain(Echo()), virtual_mic=True, stay_awake=True) as live:
        wait_until(lambda: live.state_of(Echo).canceller.loud_s > 1, 10)
        assert not record("sordino", 0.3).any()
        talker = server.play(TONE)
        wait_until(hears_the_tone_alone, 10)
        for player in (far_side, talker):  # A server would move them to another output.
            player.terminate()
            player.wait()
        remove("speakers")
        add_sink("earphones")
        wait_until(lambda: server.choose("earphones", "mic"))
        server.play(TONE)
        wait_until(hears_the_tone_alone, 10)


def test_jack_has_ports_for_the_reference(jackd):
    import jack

    client, position = jack.Client("Laptop", no_start_server=True), 0
    played, heard = client.outports.register("played"), client.outports.register("heard")

    @client.set_process_callback
    def play(frames):
        nonlocal position
        indices, position = np.arange(position, position + frames), position + frames
        played.get_array()[:], heard.get_array()[:] = (
            FAR.take(indices, mode="wrap"),
            FAR.take(indices - 3000, mode="wrap"),
        )

    with client, Live(Chain(Echo()), input="Laptop:heard") as live:
        client.connect(played, f"{live.device.name}:side_1")
        delay = live.state_of(Echo).canceller.delay
        wait_until(lambda: delay.is_found, 20)
        assert delay.lag_hops * delay.hop_s * live.rate_hz == pytest.approx(3000, abs=500)


def test_a_run_without_a_reference_refuses_to_remove_echo(jackd):
    with Live(Chain(), connect=False) as live, pytest.raises(UsageError, match="does not hear the loudspeakers"):
        live.replace(Chain(Echo()))
    with pytest.raises(UsageError, match="only JACK and the virtual"), Live(Chain(Echo()), backend="portaudio"):
        pass


def test_the_microphone_removes_echo_unasked_only_where_that_adds_no_delay():
    denoising, plain = Chain(Gain(), Denoise(reduce=18)), Chain(Gain())
    assert [each.settings for each in with_echo(denoising, None)] == [
        Gain().settings,
        Denoise(reduce=18, echo=True).settings,
    ]
    assert not with_echo(denoising, False).hears_side
    assert not with_echo(plain, None).hears_side
    for chain in (plain, Chain(Insert(Denoise(), mix=0.7))):  # The dry share would keep its echo.
        assert isinstance(next(iter(with_echo(chain, True))), Echo)


@pytest.mark.parametrize(("monitor_burst", "mic_burst", "backlog"), [(1, 1, 0), (10, 1, 0), (7, 3, 0), (1, 10, 20)])
def test_the_reference_settles_at_a_steady_short_lag(monitor_burst, mic_burst, backlog, monkeypatch):
    monkeypatch.setattr(reference, "copy", lambda source, target: np.copyto(target[: len(source)], source))
    queue, block, written, lags = reference.new_reference(1000, 1, is_used=True), 10, 0, []
    queue.restart()
    for tick in range(301):
        due = (tick // monitor_burst * monitor_burst + backlog * (tick > 5)) * block
        queue.samples[queue.count :][: due - written] = np.arange(written, due)
        queue.count, written = queue.count + due - written, due
        for _ in range(mic_burst * (tick % mic_burst == 0)):
            queue.trim(block, 2 * block)
            lags.append(block * len(lags) - queue.samples[0] if queue.count >= block else np.nan)
            queue.drop(block * (queue.count >= block))
    assert np.ptp(lags[150:]) == 0
    assert queue.count <= (monitor_burst + mic_burst) * block
