"""Extracts the column map that an error suggests."""


def get_suggested_map(message, *values):
    """Return the map in the hint of the error `message`, with `values` for its placeholders."""
    hint = message.parameters.get("hint") or message.messages[-1]
    assert hint.id == "import.column-map-hint"
    snippet = hint.parameters["snippet"]
    for value in values:
        snippet = snippet.replace("...", value, 1)
    return snippet
