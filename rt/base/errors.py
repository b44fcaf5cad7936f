"""The errors that users are meant to read: one line with the file or device, the cause and what to do."""


class SordinoError(Exception):
    """A job could not be done. The command line exits with status 1."""


class UsageError(SordinoError, ValueError):
    """A call was wrong, such as a setting out of range. The command line exits with status 2."""


class MisfitError(SordinoError):
    """A plugin has found that this audio is not what it was set up for, such as a score's performance."""


def check_positive(name: str, value: float) -> None:
    if not 0 < value < float("inf"):
        raise UsageError(f"{name} must be positive and finite, not {value}")


# Settings that are gone, with the reason. The nearest spelling would be a wrong hint for them.
REMOVED = {("denoise", "voice"): "the denoiser no longer uses a voice profile"}


def refuse_removed(plugin_name: str, key: str) -> None:
    if reason := REMOVED.get((plugin_name, key.lower())):
        raise UsageError(f"{reason}; leave out `{key}`")


class Malformed(Exception):
    """The cause for which a score cannot be played. Its reader adds the file's name."""
