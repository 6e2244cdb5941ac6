"""Gives a running agent the history that it would have after two weeks."""

import json
from collections.abc import Iterator
from typing import Any

from api import STATE, until
from node import Node

FILE = "/run/bailiff/bailiff-system/history.v1"
SPAN_MICROSECONDS = 14 * 86_400 * 10**6
# The agent keeps spans of up to half their age and a sixteenth of the whole. On average they are
# three quarters as long.
AGE_SHARE = 0.75 / 2
WHOLE_SHARE = 0.75 / 16


def ages(youngest: int) -> Iterator[int]:
    age = SPAN_MICROSECONDS * 0.99
    while age > youngest:
        yield int(age)
        age -= min(age * AGE_SHARE / (1 + AGE_SHARE), SPAN_MICROSECONDS * WHOLE_SHARE)


def is_series(value: Any) -> bool:
    return bool(value) and all(isinstance(it, list) and len(it) == 3 for it in value)


def lengthen(value: Any, now: int) -> None:
    """Continues each series below `value` into the past, at its first reading after the start."""
    if isinstance(value, list) and is_series(value):
        _, low, peak = value[min(1, len(value) - 1)]
        youngest = max(now - value[0][0], 10**6)
        value[:0] = [[now - age, low, peak] for age in ages(youngest)]
    elif isinstance(value, list | dict):
        if isinstance(value, dict) and "arrived" in value:
            value["arrived"] -= SPAN_MICROSECONDS
        for part in value.values() if isinstance(value, dict) else value:
            lengthen(part, now)


def fill_history(node: Node) -> None:
    [pid] = node.pids("/bailiff agent")
    stored = json.loads(node.shell(f"kill -STOP {pid}; cat {FILE}"))
    lengthen(stored["contents"], stored["saved"])
    draft = STATE / node.name / "history.json"
    draft.write_text(json.dumps(stored, separators=(",", ":")))
    node.shell(f"cp {draft} {FILE}; kill -KILL {pid}")
    until("the agent has restarted", lambda: node.pids("/bailiff agent") not in ([], [pid]))
    # It writes back what it has read, so the size shows that it did not start afresh.
    until("it has saved", lambda: node.shell(f"cmp -s {draft} {FILE} || echo saved") != "")
    if int(node.shell(f"stat -c %s {FILE}")) < draft.stat().st_size * 0.6:
        raise RuntimeError("the agent did not keep the long history")
