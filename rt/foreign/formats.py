"""The formats of other people's plugins. It imports nothing, since every chain asks it."""

FORMATS = {  # By the prefix of their references. Each is imported when it is first named.
    "clap": "sordino.rt.foreign.clap.plugin:Clap",
    "ladspa": "sordino.rt.foreign.ladspa:Ladspa",
    "lv2": "sordino.rt.foreign.lv2.plugin:Lv2",
}
FOREIGN_PREFIXES = tuple(f"{format}:" for format in FORMATS)


def is_foreign(reference: str) -> bool:
    return reference.lower().startswith(FOREIGN_PREFIXES)
