"""Programs with tensor control flow, one file a theme. They were written for this project, by a model."""
