"""The verb `mic`."""

import argparse
import contextlib
import functools
import os
import shlex
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from sordino.rt.base.errors import SordinoError, UsageError
from sordino.rt.cli.audio import make_live, show_until_stopped
from sordino.rt.cli.options import add_trust_option, add_word_options, check_word_options
from sordino.rt.control import mic_process
from sordino.rt.control.client import connect
from sordino.rt.control.login import Autostart, Systemd, check_command, has_systemd
from sordino.rt.control.remembered import Remembered
from sordino.rt.graphs.chain import Chain
from sordino.rt.presets.naming import open_chain
from sordino.rt.ui.messages import settings_text, tell

if TYPE_CHECKING:
    from sordino.rt.live.live import Live

USUAL_CHAIN = "call"
# Where sordino, its plugins and its own files are found. A login has not read the shell's start-up files.
CARRIED = ("PYTHONPATH", "PYTHONUSERBASE", "LD_LIBRARY_PATH", "SORDINO_CACHE", "XDG_CACHE_HOME", "XDG_CONFIG_HOME")
PLUGIN_PATHS = ("LADSPA_PATH", "LV2_PATH", "CLAP_PATH", "VST3_PATH")
STARTING_S, POLL_S, RETRY_S = 180, 0.1, 3


def add_options(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    on = actions.add_parser("on", allow_abbrev=False, help="start it now and at each login, in place of an earlier one")
    actions.add_parser("off", help="stop it, and no longer start it at login")
    in_front = actions.add_parser("run", allow_abbrev=False, help="run it in the foreground, as `on` does at login")
    for each in (on, in_front):
        add = each.add_argument
        about = f"plugins and presets, as for `sordino run` (default: {USUAL_CHAIN})"
        add("chain", nargs="?", default=USUAL_CHAIN, metavar="CHAIN", help=about)
        add("--input-device", metavar="DEVICE", help="the real microphone (default: whichever is the desktop's)")
        add("--channels", type=int, choices=(1, 2), help="default: 1")
        add("--rate", type=int, metavar="HZ", help="default: 48000")
        add("--block", type=int, metavar="FRAMES", help="default: about 10 ms")
        about = "remove the echo of the default output (default: if the chain has a denoiser, which hides the delay)"
        add("--echo", action=argparse.BooleanOptionalAction, help=about)
        add_word_options(each, required=False)
        add_trust_option(each)
    unused = ("output_device", "monitor", "backend", "no_connect", "raw", "plot", "seconds")
    parser.set_defaults(virtual_mic=True, **dict.fromkeys(unused))


def run(options: argparse.Namespace) -> None:
    if sys.platform != "linux":
        raise SordinoError("the virtual microphone needs Linux; here, name a virtual cable with --output-device")
    {"on": _turn_on, "off": _turn_off, "run": _run_in_front}[options.action](options)


def _turn_on(options: argparse.Namespace) -> None:
    from sordino.rt.io.pulse.sources import MONITOR
    from sordino.rt.io.pulse.virtual_mic import RATE_HZ, choose_source, microphones

    # All that can be checked is, before an earlier microphone is touched.
    files: list[Path] = []
    live, _ = _prepare(options, files, mute=False)
    if not (options.input_device or "").endswith(MONITOR):
        choose_source(options.input_device, [], microphones())
    live.graph.open(RATE_HZ if options.rate is None else options.rate, live.request.channels)
    command = _shell_command(options.argv[2:], reads_files=bool(files or live.graph.files))
    check_command(command)
    _stop()
    mic_process.publish_trouble("")
    starter = Systemd() if has_systemd() else Autostart()
    try:
        starter.start(command)
        _await_start(starter)
    except BaseException:
        _stop()
        raise
    tell('the microphone is on; choose "Sordino" in your programs')
    no_systemd = ", if your desktop runs autostart entries (there is no systemd)" * isinstance(starter, Autostart)
    tell(f"{starter.file} starts it at each login{no_systemd}")
    remembered = _remembered(options)
    if remembered.settings:
        tell(f"as you set earlier: {settings_text(remembered.settings)}")
    if remembered.is_muted:
        tell("it is still muted; `sordino unmute` lets it be heard")


def _turn_off(options: argparse.Namespace) -> None:
    from sordino.rt.io.pulse.virtual_mic import warn_of_listeners_left

    tell("the microphone is off" if _stop() else "the microphone was not on")
    warn_of_listeners_left()


def _stop() -> bool:
    """Return whether there was anything to undo."""
    starters: list[Systemd | Autostart] = [Systemd(), Autostart()]
    installed = [starter for starter in starters if starter.file.exists()]
    for starter in installed:
        starter.remove()
    return mic_process.stop() or bool(installed)


def _shell_command(arguments: list[str], *, reads_files: bool) -> str:
    """Return what runs this very installation, on these arguments, from any folder and environment."""
    variables = [
        f"{name}={shlex.quote(os.pathsep.join(str(Path(part).absolute()) for part in value.split(os.pathsep)))} "
        for name in (*CARRIED, *PLUGIN_PATHS)
        if (value := os.environ.get(name))
    ]
    folder = f"cd {shlex.quote(str(Path.cwd()))}; " if reads_files or any("/" in each for each in arguments) else ""
    words = [sys.executable, "-P", "-m", "sordino.host", "mic", "run", *arguments]
    return f"{folder}{''.join(variables)}exec {shlex.join(words)}"


def _await_start(starter: Systemd | Autostart) -> None:
    deadline_s = time.monotonic() + STARTING_S
    while time.monotonic() < deadline_s and not (starter.has_ended() or mic_process.trouble()):
        for connection in connect(pid) if (pid := mic_process.pid()) else ():
            connection.close()
            return
        time.sleep(POLL_S)
    raise SordinoError(f"the microphone could not start, and is off: {mic_process.trouble() or f'see {starter.log}'}")


def _prepare(options: argparse.Namespace, files: list[Path], *, mute: bool) -> tuple["Live", Callable[[], None]]:
    """Return the run, and what shows it once it has begun. Its presets and models are added to `files`."""
    from sordino.rt.ui.terminal.view import Panel

    check_word_options(options)
    files += filter(None, [options.words, options.voice])
    chain = open_chain(options.chain, trust=options.trust_preset, files_read=files)
    live = make_live(with_echo(chain, options.echo), options, mute=mute)
    if options.words:
        from sordino.rt.cli.recognize import listening

        return live, functools.partial(listening(live, options), None)
    return live, functools.partial(show_until_stopped, live, Panel())


def with_echo(chain: Chain, is_wanted: bool | None) -> Chain:
    """Unless it is asked for, echo is removed only where that adds no delay."""
    from sordino.rt.plugins.denoise import LEAST_ECHO_DELAY_MS, Denoise
    from sordino.rt.plugins.echo import Echo

    if chain.hears_side and is_wanted is False:
        raise UsageError("the chain itself removes echo; take that out of it, or leave out --no-echo")
    if chain.hears_side or is_wanted is False:
        return chain
    for plugin in (step.plugin for step in chain.steps.values() if step.mix == 1 and not step.bypass):
        if isinstance(plugin, Denoise) and not plugin.source_file and plugin.latency_ms >= LEAST_ECHO_DELAY_MS:
            return chain.replaced(plugin, Denoise(**plugin.settings | {"echo": True}))
    return Chain(Echo(), chain) if is_wanted else chain


def _remembered(options: argparse.Namespace) -> Remembered:
    remembered = Remembered(options.chain)
    if options.echo is not None:  # --echo and --no-echo outrank an earlier `set`.
        for path in [path for path in remembered.settings if path.endswith(".echo")]:
            del remembered.settings[path]
    return remembered


def _run_in_front(options: argparse.Namespace) -> None:
    with mic_process.holding(), contextlib.ExitStack() as stack:
        remembered = _remembered(options)
        live, show = _prepare(options, [], mute=remembered.is_muted or bool(remembered.settings))
        _begin_when_possible(stack, live)
        remembered.restore(live)
        show()


def _begin_when_possible(stack: contextlib.ExitStack, live: "Live") -> None:
    """At login, the server or the microphone may come later than we do."""
    while True:
        try:
            stack.enter_context(live)
        except UsageError:
            raise
        except SordinoError as error:
            if str(error) != mic_process.trouble():
                mic_process.publish_trouble(str(error))
                tell(f"{error}; waiting")
            time.sleep(RETRY_S)
        else:
            mic_process.publish_trouble("")
            return
