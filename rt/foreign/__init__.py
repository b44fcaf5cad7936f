"""Other people's plugins, as `Plugin` classes. `formats.FORMATS` names the formats."""
