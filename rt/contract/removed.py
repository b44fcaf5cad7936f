"""Settings that are gone, with the reason. The nearest spelling would be a wrong hint for them."""

from sordino.rt.base.errors import UsageError

REMOVED = {("denoise", "voice"): "the denoiser no longer uses a voice profile"}


def refuse_removed(plugin_name: str, key: str) -> None:
    if reason := REMOVED.get((plugin_name, key.lower())):
        raise UsageError(f"{reason}; leave out `{key}`")
