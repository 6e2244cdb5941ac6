"""Rewrites the figures in docs/performance.md from whatever results are in target/bench."""

import json
import math
import os
import platform
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from statistics import mean, median
from typing import Any

from plot import plot

RESULTS = Path("target/bench")
PAGE = Path("docs/performance.md")
PLOTTED = ("kubelet", "earlyoom", "bailiff")
PLOTTED_RATE = 100

Json = dict[str, Any]


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def ms(value: float) -> str:
    return f"{value:,.1f}" if value < 100 else f"{value:,.0f}"


def grouped(trials: list[Json], key: str) -> dict[Any, list[Json]]:
    groups: dict[Any, list[Json]] = {}
    for trial in trials:
        groups.setdefault(trial[key], []).append(trial)
    return groups


def times(trials: list[Json], key: str) -> list[float]:
    """With no crossing seen, either the guard was a hair early or the kernel came first."""
    timed = (trial for trial in trials if trial[key] is not None or not trial["oom_kills"])
    return sorted(max(trial[key] or 0.0, 0.0) for trial in timed)


def fastest_first(trials: list[Json]) -> dict[str, list[Json]]:
    guards = grouped(trials, "guard").items()
    return dict(sorted(guards, key=lambda guard: median(times(guard[1], "to_relief"))))


def race(trials: list[Json]) -> str:
    def row(guard: str, rate: int | str, own: list[Json]) -> list[object]:
        relief = times(own, "to_relief")
        return [
            guard,
            rate or "unthrottled",
            f"{ms(median(relief))} ({ms(relief[0])} to {ms(relief[-1])})" if relief else "-",
            f"{min(trial['least_mib'] for trial in own):.0f}",
            f"{sum(trial['oom_kills'] > 0 for trial in own)} of {len(own)}",
            sum(trial["bystanders_lost"] for trial in own),
        ]

    header = ["Guard", "Leak, MiB/s", "Crossing to freed, ms: median (range)", "Least free, MiB"]
    rows = (
        row(guard, rate, own)
        for guard, all_rates in fastest_first(trials).items()
        for rate, own in {**grouped(all_rates, "rate"), "all": all_rates}.items()
    )
    return table([*header, "Trials with an OOM kill", "Bystanders lost"], rows)


def reaction(nodes: dict[str, list[Json]]) -> str:
    def row(node: str, trials: list[Json]) -> list[object]:
        signal = times(trials, "to_signal")
        harms = (sum(trial[key] for trial in trials) for key in ("oom_kills", "bystanders_lost"))
        p99 = signal[math.ceil(len(signal) * 0.99) - 1]
        return [node, len(trials), ms(median(signal)), ms(p99), *harms]

    header = ["Node", "Trials", "Median, ms", "p99, ms", "OOM kills", "Bystanders lost"]
    return table(header, (row(*node) for node in nodes.items()))


def cost(results: Json) -> str:
    seconds, mib = zip(*results["memory"], strict=True)
    fifth = len(mib) // 5
    churn = f"{seconds[-1] / 60:.0f} minutes, {results['replaced']} pods replaced"
    means = ", ".join(f"{mean(mib[part * fifth :][:fifth]):.1f}" for part in range(5))
    memory = [
        [f"Resident memory, most in {churn}", f"{max(mib):.1f} MiB"],
        ["Its mean in each fifth of that", f"{means} MiB"],
        ["Resident memory with two weeks of history", f"{results['full_history_mib']:.1f} MiB"],
    ]
    cpu = [[f"CPU, {when}", f"{share:.2f}% of a core"] for when, share in results["cpu"].items()]
    return table(["With 110 pods", "Measured"], memory + cpu)


def hardware() -> str:
    cpu = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or ["CPU"]
    gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    kernel = ".".join(platform.release().split(".")[:2])
    return f"The machine has {os.cpu_count()} cores ({cpu[0]}), {gib:.0f} GiB and Linux {kernel}."


def of_nodes(text: str) -> dict[str, str]:
    results = json.loads(text)
    by_guard = grouped(results["race"], "guard")
    traces = {}
    for guard in PLOTTED:
        trials = sorted(
            grouped(by_guard[guard], "rate")[PLOTTED_RATE], key=lambda t: t["to_relief"]
        )
        traces[guard] = trials[len(trials) // 2]["trace"]
    PAGE.with_name("race.svg").write_text(plot(traces))
    smallest = [[guard, mib or "none of them"] for guard, mib in results["smallest"].items()]
    return {
        "hardware": hardware(),
        "race": race(results["race"]),
        "reaction": reaction({"3 pods": by_guard["bailiff"], "110 pods": results["crowded"]}),
        "smallest": table(["Guard", "Threshold, MiB"], smallest),
        "cost": cost(results),
    }


def of_vm(text: str) -> dict[str, str]:
    return {"vm": reaction({"cgroup v2, emulated": json.loads(text)["race"]})}


def ends(all_ends: list[Json]) -> str:
    def row(end: Json) -> list[object]:
        how = "clean" if end["clean"] else "OOM kill" if end["oom_killed"] else "SIGKILL"
        failed = f"{end['failed']} of {end['requests']}"
        return [
            end["guard"],
            end["limit"],
            end["rate"] or "unthrottled",
            how,
            failed,
            ms(end["p99_ms"]),
        ]

    header = ["Guard", "Limit", "Leak, MiB/s", "Exit", "Failed requests", "Bystander's p99, ms"]
    return table(header, map(row, all_ends))


def of_graceful(text: str) -> dict[str, str]:
    results = json.loads(text)
    surge, agent = results["surge"], results["cost"]
    rows = [
        ["One replica with `surge`", f"{surge['failed']} of {surge['requests']} requests failed"]
    ]
    for it in results["resting"]:
        fate = "lost" if it["lost"] else f"not touched, at {it['held'] / it['limit']:.0%}"
        rows.append([f"{it['program']} under load, with a limit of {it['limit']}Mi", fate])
    spent = f"{agent['mib']:.1f} MiB, {agent['cpu_percent']:.2f}% of a core"
    rows.append(["The agent, with 110 pods that have limits", spent])
    return {"graceful": ends(results["ends"]), "graceful-cases": table(["Case", "Measured"], rows)}


def of_recording(text: str) -> dict[str, str]:
    results = json.loads(text)
    days, agent, fleet = results["days"], results["agent"], results["fleet"]
    header = ["Incidents", "Size, MiB", "Full detail, minutes"]
    header += [f"Replay, s: {name}" for name in days[0]["seconds"]]
    rows = (
        [it["incidents"], f"{it['mib']:.1f}", f"{it['full_detail_minutes']:.0f}"]
        + [f"{seconds:.2f}" for seconds in it["seconds"].values()]
        for it in days
    )
    signal = times(agent["trials"], "to_signal")
    costs = [
        ["CPU, calm, every pod awake", f"{agent['cpu_percent']:.2f}% of a core"],
        ["Resident memory, calm", f"{agent['calm_mib']:.1f} MiB"],
        [f"The same after {len(signal)} kills and a download", f"{agent['resident_mib']:.1f} MiB"],
        ["The recording's files then", f"{agent['stored_mib']:.1f} MiB"],
        ["From the crossing to SIGKILL, median", f"{ms(median(signal))} ms"],
    ]
    return {
        "recording-days": table(header, rows),
        "recording-agent": table(["With 110 pods", "Measured"], costs),
        "recording-fleet": f"{fleet['nodes']} nodes were replayed in {fleet['seconds']:.0f} s, "
        f"and {fleet['left_out']} that did not answer were named and left out.",
    }


def of_decide(text: str) -> dict[str, str]:
    (few, quick), (many, slow) = (map(float, it) for it in re.findall(r"decision (\d+) (.+)", text))
    bound = many * math.log(many) / (few * math.log(few))
    return {
        "decide": f"It takes {quick:.2f} ms with {few:,.0f} pods and {slow:.2f} ms with "
        f"{many:,.0f}: {slow / quick:.1f} times as long, where n log n is {bound:.1f} times."
    }


def of_table(name: str) -> Callable[[str], dict[str, str]]:
    """Keeps the table and its notes, without what the test runner printed."""
    return lambda text: {name: "\n".join(re.findall(r"^[|-].*|(?<=\|\n)$", text, re.M)).strip()}


def verbatim(name: str) -> Callable[[str], dict[str, str]]:
    return lambda text: {name: f"```text\n{text.rstrip()}\n```"}


def main() -> None:
    readers: dict[str, Callable[[str], dict[str, str]]]
    readers = {"nodes.json": of_nodes, "vm.json": of_vm, "decide.txt": of_decide}
    readers |= {
        f"{it}.txt": of_table(it) for it in ("victims", "victims-real", "leaks", "leaks-real")
    }
    readers["recording.json"] = of_recording
    readers["graceful-nodes.json"] = of_graceful
    readers["graceful-vm.json"] = lambda text: {"throttle": ends(json.loads(text)["ends"])}
    readers["programs.md"] = lambda text: {"programs": text.strip()}
    page = PAGE.read_text()
    for file, read in (readers | {f"{it}.txt": verbatim(it) for it in ("drain", "scale")}).items():
        if not (RESULTS / file).exists():
            continue
        for name, figures in read((RESULTS / file).read_text()).items():
            before, rest = page.split(f"<!-- {name} -->\n")
            page = f"{before}<!-- {name} -->\n{figures}\n{rest[rest.index('<!-- end -->') :]}"
    PAGE.write_text(page)


if __name__ == "__main__":
    main()
