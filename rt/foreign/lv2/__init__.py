"""The host of LV2 plugins."""
