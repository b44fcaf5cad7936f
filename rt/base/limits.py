"""The largest streams that sordino takes: all above real use, so that a damaged header is refused quickly."""

MIN_RATE_HZ = 1_000
MAX_RATE_HZ = 768_000
MAX_CHANNELS = 1024
MAX_PLUGINS = 256
MAX_GRAPH_BYTES = 2 << 30  # State and buffers, which grow with rate, channels, delay and parts multiplied.
MAX_PLUGIN_FILE_BYTES = 4 << 20
MAX_MAPPINGS = 512
MAX_PRESET_BYTES = 8 << 20  # Foreign plugins' state can hold samples.
MAX_PARTS = 64
MAX_OFFLINE_HOURS = 6  # For the methods that go over a recording several times.
MAX_DEVICE_BLOCK_FRAMES = 16_384

BLOCK_FRAMES = 1024  # The size of every buffer in a graph. The engine slices a longer device block.

MAX_MIDI_BYTES = 4 << 20  # An hour of recorded piano, pedals and all, takes under a quarter of this.
MAX_MIDI_MESSAGES = 1_000_000
MAX_MUSICXML_BYTES = 64 << 20  # Unpacked. A symphony takes about half of this.
MAX_MUSICXML_ELEMENTS = 3_000_000
MAX_WRITTEN_NOTES = 250_000  # With the rests, signs and bars of each part.
MAX_BAR_ELEMENTS = 5_000
MAX_JUMPS = 100  # Da capos and dal segnos.
MAX_SCORE_S = 24 * 3600
MAX_BARS = 100_000
MAX_NOTE_EVENTS = 2_000_000  # Starts, ends and each sounding note's bends.
MAX_SOUNDING_NOTES = 512  # Past it the oldest note ends, as in a synthesiser.
MAX_PART_NAME_BYTES = 48  # Leaves room in a JACK port's name, and in a file's.
