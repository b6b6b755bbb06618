"""Each listener's buffer over time, as an SVG picture."""

import math
from collections.abc import Iterator
from html import escape

from legato.bench.load import Run
from legato.bench.reply import Reply, Status
from legato.bench.summary import summarise

_WIDTH, _HEIGHT = 1000, 460
_LEFT, _RIGHT, _TOP, _BOTTOM = 60, 980, 60, 410
_GAPLESS, _BROKEN, _REFUSED = "#2166ac", "#d7191c", "#e08214"


def buffer_plot(run: Run) -> str:
    traces = [(reply, _trace(reply, run.started_at)) for reply in run.replies if reply.deliveries]
    points = [point for _, trace in traces for point in trace]
    end = max([run.workload.duration_s, *(time for time, _ in points)])
    low, high = min([-0.2, *(slack for _, slack in points)]), max([1.0, *(slack for _, slack in points)])

    def x(time: float) -> float:
        return round(_LEFT + time / end * (_RIGHT - _LEFT), 1)

    def y(slack: float) -> float:
        return round(_BOTTOM - (slack - low) / (high - low) * (_BOTTOM - _TOP), 1)

    parts = [
        f'<rect width="{_WIDTH}" height="{_HEIGHT}" fill="white"/>',
        f'<path d="M{_LEFT} {y(0)}H{_RIGHT}V{_BOTTOM}H{_LEFT}z" fill="#fde8e8"/>',
        f'<text x="{_LEFT}" y="22" font-size="15">{escape(str(summarise(run)))}</text>',
        f'<text x="{_LEFT}" y="44">Seconds of audio in each listener\'s buffer: <tspan fill="{_GAPLESS}">'
        f'continuous</tspan>, <tspan fill="{_BROKEN}">with a gap or failed</tspan>, '
        f'<tspan fill="{_REFUSED}">refused</tspan></text>',
        f'<text x="{x(end / 2)}" y="{_HEIGHT - 10}" text-anchor="middle">Seconds into the run</text>',
    ]
    for slack in _ticks(low, high):
        parts.append(f'<path d="M{_LEFT} {y(slack)}H{_RIGHT}" stroke="{"#ddd" if slack else "#444"}"/>')
        parts.append(f'<text x="{_LEFT - 8}" y="{y(slack) + 4:.1f}" text-anchor="end">{slack:g}</text>')
    for time in _ticks(0, end):
        parts.append(f'<text x="{x(time)}" y="{_BOTTOM + 20}" text-anchor="middle">{time:g}</text>')
    for reply, trace in sorted(traces, key=lambda pair: not pair[0].continuous):  # gaps are drawn on top
        line = " ".join(f"{x(time)},{y(slack)}" for time, slack in trace)
        colour, opacity = (_GAPLESS, 0.45) if reply.continuous else (_BROKEN, 0.9)
        parts.append(f'<polyline points="{line}" fill="none" stroke="{colour}" opacity="{opacity}"/>')
    for reply in run.replies:
        if not reply.deliveries:
            colour = _REFUSED if reply.status is Status.REFUSED else _BROKEN
            parts.append(f'<path d="M{x(reply.asked_at - run.started_at)} {_BOTTOM}v6" stroke="{colour}"/>')
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {_HEIGHT}" '
    return "\n".join([opening + 'font-family="sans-serif" font-size="13">', *parts, "</svg>\n"])


def _trace(reply: Reply, origin: float) -> list[tuple[float, float]]:
    """A sawtooth of (time, slack): up at each delivery, and down in real time to the reply's end."""
    points = []
    for at, audio_s, slack_s in reply.deliveries:
        points += [(at - origin, slack_s), (at - origin, slack_s + audio_s)]
    time, slack_s = points[-1]
    played_s = max(0.0, slack_s) if reply.status is Status.COMPLETE else reply.ended_at - origin - time
    return [*points, (time + played_s, slack_s - played_s)]


def _ticks(low: float, high: float) -> Iterator[float]:
    rough = (high - low) / 10
    unit = 10 ** math.floor(math.log10(rough))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
    return (index * step for index in range(math.ceil(low / step), math.floor(high / step) + 1))
