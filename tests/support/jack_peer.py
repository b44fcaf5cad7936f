"""Another program on the JACK server: the client `player` plays one .npy file, and `recorder` writes another.

It prints a line when its ports exist, and plays once both are connected, to `--patch CLIENT` or by someone else.
With `--midi`, the port `player:midi` also sends the rows of a third file: a frame, then three bytes.
"""

import argparse
import signal
import sys
import threading
import time

import jack
import numpy as np

parser = argparse.ArgumentParser()
parser.add_argument("played")
parser.add_argument("recorded")
parser.add_argument("--patch")
parser.add_argument("--midi")
parser.add_argument("--recorded-channels", type=int)
options = parser.parse_args()

played = np.load(options.played)
recorded = np.zeros((len(played) + 9600, options.recorded_channels or played.shape[1]), np.float32)
player, recorder = jack.Client("player", no_start_server=True), jack.Client("recorder", no_start_server=True)
for channel in range(played.shape[1]):
    player.outports.register(f"out_{channel + 1}")
for channel in range(recorded.shape[1]):
    recorder.inports.register(f"in_{channel + 1}")
if options.midi:
    player.midi_outports.register("midi")
    messages = np.load(options.midi)
go, done = threading.Event(), threading.Event()
played_frames = recorded_frames = 0


@player.set_process_callback
def play(frames):
    global played_frames
    is_playing = go.is_set()
    for port, samples in zip(player.outports, played[played_frames : played_frames + frames].T, strict=True):
        port.get_array()[:] = 0
        if is_playing:
            port.get_array()[: len(samples)] = samples
    for port in player.midi_outports:
        port.clear_buffer()
        first, end = np.searchsorted(messages[:, 0], [played_frames, played_frames + frames * is_playing])
        for frame, *message in messages[first:end].tolist():
            port.write_midi_event(frame - played_frames, message)
    played_frames += frames * is_playing


@recorder.set_process_callback
def record(frames):
    """Runs after `play` in each cycle, since it is downstream of it."""
    global recorded_frames
    if played_frames:
        block = recorded[recorded_frames : recorded_frames + frames]
        block[:] = np.transpose([port.get_array()[: len(block)] for port in recorder.inports])
        recorded_frames += frames
    if recorded_frames >= len(recorded):
        done.set()


signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # A client that just dies stalls a synchronous server.
with player, recorder:
    if options.patch:
        for source, sink in zip(player.outports, recorder.inports, strict=True):
            player.connect(source, f"{options.patch}:{sink.shortname}")
            player.connect(f"{options.patch}:{source.shortname}", sink)
    print("ready", flush=True)
    deadline = time.monotonic() + 100
    while not all(port.number_of_connections for port in [*player.outports, *player.midi_outports, *recorder.inports]):
        assert time.monotonic() < deadline, "nobody connected"
        time.sleep(0.01)
    time.sleep(0.2)
    go.set()
    assert done.wait(60)
np.save(options.recorded, recorded)
