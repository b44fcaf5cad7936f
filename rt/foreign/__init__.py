"""Other people's plugins, as `Plugin` classes. `catalog.FORMATS` names the formats."""
