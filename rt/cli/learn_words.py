"""The verb `learn-words`."""

import argparse

from sordino.rt.cli.options import path_argument
from sordino.rt.ui.messages import tell


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", type=path_argument, metavar="FOLDER", help="a sub-folder of clips for each word, named as the word")
    add("-o", "--output", dest="target", required=True, type=path_argument, metavar="MODEL", help="the file to write")


def run(options: argparse.Namespace) -> None:
    from sordino.rt.tasks.speech.learning import clips_in, learn_words
    from sordino.rt.tasks.speech.stored import save_words
    from sordino.rt.ui.runs.folders import reserved_model

    clips = clips_in(options.folder)
    with reserved_model(options.target, [path for paths in clips.values() for path in paths]) as partial:
        model = learn_words(clips)
        save_words(model, partial)
    tell(f"{options.target}: knows {', '.join(model.words)}")
