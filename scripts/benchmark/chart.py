"""Draws the speedup over the fastest baseline as a bar chart."""

from html import escape

WIDTH, LEFT_MARGIN, RIGHT_MARGIN, TOP_MARGIN, ROW_HEIGHT = 620, 150, 50, 36, 24


def draw_svg(speedups: dict[str, float]) -> str:
    pixels_per_unit = (WIDTH - LEFT_MARGIN - RIGHT_MARGIN) / max(1, *speedups.values())
    bottom_y = TOP_MARGIN + ROW_HEIGHT * len(speedups)
    title = "Speedup over the fastest of DuckDB, Polars and ClickHouse"
    shapes = [f'<text x="{LEFT_MARGIN}" y="22" font-weight="bold">{title}</text>']
    for index, (case, speedup) in enumerate(speedups.items()):
        y = TOP_MARGIN + ROW_HEIGHT * index
        shapes += [
            f'<text x="{LEFT_MARGIN - 8}" y="{y + 16}" text-anchor="end">{escape(case)}</text>',
            f'<rect x="{LEFT_MARGIN}" y="{y + 3}" width="{speedup * pixels_per_unit:.1f}" height="{ROW_HEIGHT - 6}" fill="#4c8bc9"/>',
            f'<text x="{LEFT_MARGIN + max(speedup, 1) * pixels_per_unit + 6:.1f}" y="{y + 16}">{speedup:.1f}×</text>',
        ]
    baseline_x = f"{LEFT_MARGIN + pixels_per_unit:.1f}"
    shapes += [
        f'<path d="M{baseline_x} {TOP_MARGIN}V{bottom_y + 4}" stroke="#222" stroke-dasharray="3 3"/>',
        f'<text x="{baseline_x}" y="{bottom_y + 18}" text-anchor="middle">baseline (1×)</text>',
    ]
    size_attributes = f'width="{WIDTH}" height="{bottom_y + 28}"'
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" {size_attributes} role="img" font-family="sans-serif" font-size="13">',
            f"<title>{title}</title>",
            f'<rect {size_attributes} fill="#fff"/>',
            *shapes,
            "</svg>\n",
        ]
    )
