"""The JACK client `synth`. Until its input ends it prints each MIDI message, and each mark in the audio, by frame."""

import sys

import jack

client = jack.Client("synth", no_start_server=True)
keys, audio = client.midi_inports.register("keys"), client.inports.register("audio")


@client.set_process_callback
def listen(frames):
    for frame, data in keys.incoming_midi_events():
        print(client.last_frame_time + frame, bytes(data).hex(), flush=True)
    for frame in (audio.get_array() > 0.4).nonzero()[0]:
        print(client.last_frame_time + frame, flush=True)


with client:
    print("ready", flush=True)
    sys.stdin.read()
