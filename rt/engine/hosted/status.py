"""What a running plugin does that the host must answer: it reports another latency, asks for a restart, or crashes."""

from sordino.kernels.jit import Floats, Matrix, Struct
from sordino.rt.contract.plugin import Block


class Status(Struct):
    """Written by the audio thread. The graph counts on `declared_frames` for good, so a lower latency is padded."""

    report: Floats  # The port where the plugin states its latency, or nothing.
    declared_frames: int
    reported_frames: int
    has_reported: bool  # Until then a 0 is no report: some plugins lag from the start, and say so only later.
    sends_midi: bool  # Events are not padded.
    is_passed_by: bool  # The audio goes round the plugin, and needs all of the delay.
    rings: Matrix  # A power of two long.
    position: int

    unmet_frames: int  # The highest latency that could not be made up for, and when the first such came.
    unmet_since_frame: int
    is_out_of_step: bool
    wants_restart: bool
    failed_frames: int  # The plugin reported an error, and they are silent.
    may_wait: bool  # Python says so where no device is waiting for the block.
    is_running: bool  # The plugin's own code is.

    def keep_in_step(self, block: Block, channels: int) -> None:
        if len(self.report):
            self.take_report(self.report[0], block.start_frame)
        if self.declared_frames:
            met_frames = 0 if self.is_passed_by else min(self.reported_frames, self.declared_frames)
            for channel in range(channels):
                self.pad(block.output(channel), self.rings[channel], self.declared_frames - met_frames)
            self.position += block.frames

    def take_report(self, frames: float, now_frame: int) -> None:
        self.has_reported |= frames >= 0.5
        if not (self.has_reported and abs(frames) < 1e9):
            return
        self.reported_frames = max(round(frames), 0)
        if self.reported_frames > self.declared_frames or (
            self.sends_midi and self.reported_frames < self.declared_frames
        ):
            self.unmet_frames = max(self.unmet_frames, self.reported_frames)
            if not self.is_out_of_step:
                self.unmet_since_frame, self.is_out_of_step = now_frame, True

    def pad(self, samples: Floats, ring: Floats, delay_frames: int) -> None:
        """The ring is kept filled, so that a change repeats some sound instead of leaving a gap."""
        position, mask = self.position, len(ring) - 1
        for frame in range(len(samples)):
            ring[(position + frame) & mask] = samples[frame]
            samples[frame] = ring[(position + frame - delay_frames) & mask]
