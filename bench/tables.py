"""Markdown tables, printed a row at a time, since a row can take minutes."""


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*cells: object) -> None:
    row(*cells)
    print("|---" * len(cells) + "|")


def table(rows: list[list[str]]) -> None:
    """The first row is the header."""
    header(*rows[0])
    for cells in rows[1:]:
        row(*cells)
    print()
