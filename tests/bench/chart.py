"""The README's chart."""

import math
from html import escape

ROW_HEIGHT = 30
LABEL_WIDTH = 370
MAX_BAR_WIDTH = 350


def render_svg(ratios):
    """Draws a bar per ratio on a logarithmic scale that starts at 0.5, with a baseline at 1."""
    max_ratio = max(ratios.values())

    def get_bar_width(ratio):
        return MAX_BAR_WIDTH * math.log(ratio * 2) / math.log(max_ratio * 2)

    height = ROW_HEIGHT * len(ratios) + 76
    shapes = [
        f'<rect width="780" height="{height}" rx="8" fill="#fff"/>',
        '<text x="16" y="26" font-weight="600">Tasks a second on one core, as a multiple of the official SDK</text>',
    ]
    for row, (title, ratio) in enumerate(ratios.items()):
        y = 44 + row * ROW_HEIGHT
        label = f"{ratio:.0f}" if ratio >= 10 else f"{ratio:.1f}"
        label_x = LABEL_WIDTH + get_bar_width(max(ratio, 1)) + 8
        shapes += [
            f'<text x="{LABEL_WIDTH - 10}" y="{y + 15}" text-anchor="end">{escape(title)}</text>',
            f'<rect x="{LABEL_WIDTH}" y="{y}" width="{get_bar_width(ratio):.0f}" height="20" rx="3" fill="#2f6f62"/>',
            f'<text x="{label_x:.0f}" y="{y + 15}" font-weight="600">{label}x</text>',
        ]
    baseline_x = LABEL_WIDTH + get_bar_width(1)
    shapes += [
        f'<path d="M{baseline_x:.0f} 38V{height - 32}" stroke="#c2571a" stroke-width="2" stroke-dasharray="4 3"/>',
        f'<text x="{baseline_x:.0f}" y="{height - 14}" text-anchor="middle" fill="#c2571a">the SDK (log scale)</text>',
    ]
    style = 'font-family="system-ui, sans-serif" font-size="13" fill="#1c2421"'
    opening_tag = f'<svg xmlns="http://www.w3.org/2000/svg" width="780" height="{height}" {style}>'
    return "\n".join([opening_tag, *shapes, "</svg>\n"])
