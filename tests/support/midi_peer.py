"""Another program on the JACK server: the client `keyboard`, with a MIDI and an audio output, and the transport.

Each line on its input is answered with a dot once done: `roll`, `stop`, `locate FRAME`, `connect PORT`, `disconnect`,
or `play FRAME:HEX...`, which sends those messages and marks each one's frame in the audio with 0.25.
"""

import queue
import sys
import threading

import jack

client = jack.Client("keyboard", no_start_server=True)
keys, audio = client.midi_outports.register("keys"), client.outports.register("audio")
phrases, played = queue.SimpleQueue(), threading.Semaphore(0)
phrase, position = [], 0


@client.set_process_callback
def play(frames):
    global phrase, position
    keys.clear_buffer()
    audio.get_array()[:] = 0
    if not phrase and not phrases.empty():
        phrase, position = phrases.get(), 0
    while phrase and phrase[0][0] < position + frames:
        frame, message = phrase.pop(0)
        keys.write_midi_event(frame - position, message)
        audio.get_array()[frame - position] = 0.25
        if not phrase:
            played.release()
    position += frames


with client:
    print("ready", flush=True)
    for line in sys.stdin:
        match line.split():
            case ["play", *events]:
                pairs = (event.split(":") for event in events)
                phrases.put([(int(frame), bytes.fromhex(message)) for frame, message in pairs])
                assert played.acquire(timeout=60)
            case ["roll"]:
                client.transport_start()
            case ["stop"]:
                client.transport_stop()
            case ["locate", frame]:
                client.transport_frame = int(frame)
            case ["connect", port]:
                keys.connect(port)
            case ["disconnect"]:
                keys.disconnect()
        print(".", end="", flush=True)
