"""The verb `status`."""

import argparse
import json

from sordino.rt.cli.asking import add_pid_option, answers, reach, title_of
from sordino.rt.control.client import Message
from sordino.rt.ui.messages import level_text, one_line, settings_text


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print a list, with an object for each run")
    add_pid_option(parser)


def run(options: argparse.Namespace) -> None:
    runs: list[Message] = []
    try:
        for answer in answers(reach(options.pid), {"do": "status"}):
            runs.append(answer)
    finally:  # One run that hangs must not hide the others.
        if options.json:
            print(json.dumps(runs, indent=2))
        elif runs:
            print("\n\n".join(map(_text_of, runs)))


def _text_of(run: Message) -> str:
    flags = [name for name in ("muted", "bypassed", "recording") if run[name]]
    rows = {"state": ", ".join([run["state"], *flags]), "device": run["device"]}
    if run["listeners"] is not None:
        rows["listeners"] = ", ".join(run["listeners"]) or "none"
    if run["input_dbfs"] is not None:
        rows["levels"] = f"in {level_text(run['input_dbfs'])}, out {level_text(run['output_dbfs'])}"
    rows["delay"] = f"{run['delay_ms']:.1f} ms + {run['device_delay_ms']:.1f} ms reported by the device"
    rows["CPU"] = f"{run['cpu_percent']:.1f}% of a core"
    rows["dropouts"] = f"{run['dropouts']} in {run['seconds']:.0f} s of audio"
    if run["details"]:
        rows["details"] = ", ".join(run["details"])
    plugins: dict[str, Message] = {}
    for path, value in run["settings"].items():
        place, _, key = path.rpartition(".")
        plugins.setdefault(place, {})[key] = value
    lines = [*rows.items(), *((place, settings_text(each)) for place, each in plugins.items())]
    width = max(len(label) for label, _ in lines)
    return "\n".join([title_of(run), *(one_line(f"  {label:{width}}  {text}") for label, text in lines)])
