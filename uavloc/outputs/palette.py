"""The colours of a track, the same in the picture, the report and KML."""

# Bright enough for aerial imagery, and distinct to the common kinds of colour blindness.
COLOURS = {
    "fix": "#ffd23f",
    "tracked": "#22b8f0",
    "lost": "#ef4444",
    "gnss": "#f472d0",
    "camera": "#ffffff",
    "ink": "#111827",
    "void": "#1f2733",
}


def rgb(name: str) -> tuple[int, ...]:
    return tuple(bytes.fromhex(COLOURS[name][1:]))
