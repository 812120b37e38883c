"""The workspace: `midas.toml`, and the history of runs, campaigns, visits and results beside it."""
