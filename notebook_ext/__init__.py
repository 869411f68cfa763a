"""The widget, the magics and the offline page."""
