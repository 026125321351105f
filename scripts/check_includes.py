#!/usr/bin/env python3
"""Check that includes point one way: down the layers, with no cycle of modules or folders.

A module is X.c together with X.h. Given folders, it reports only the faults that touch them.
"""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

SOURCES = Path(__file__).resolve().parent.parent / "src"

# The folders of src/, lowest first. A file may include from its own layer and from those before it.
# A folder that is not listed belongs to the layer of the nearest listed folder that contains it.
# A module may be listed too: it is a header that states what a lower layer needs of its folder.
LAYERS = [
    "arch", "segment", "agent/system_call", "agent/agent", "agent/observer", "agent/calls",
    "agent/waits", "agent/tasks", "agent", "d/vm",
    "symbols", "patch", "profile", "process", "estimate", "sample", "stacks", "listings",
    "runtimes/runtime", "record/client", "record/state", "record/waits",
    "record/collect", "record/inject",
    "record/sampling", "record", "runtimes", "views", "flow", "d", "cli",
]

# For each module or folder, those that it includes, each with one place where it does so.
Graph = dict[str, dict[str, str]]


def includes() -> Iterator[tuple[Path, Path, str]]:
    """Yield each includer and what it includes, relative to src/, and the include's place."""
    for path in sorted(SOURCES.rglob("*.[chS]")):
        for number, line in enumerate(path.read_text().splitlines(), 1):
            match = re.match(r'\s*#\s*include "([^"]+)"', line)
            if not match:
                continue
            found = [at for at in (path.parent / match[1], SOURCES / match[1]) if at.is_file()]
            if found:  # Generated headers are not in src/.
                source = path.relative_to(SOURCES)
                yield source, Path(os.path.relpath(found[0], SOURCES)), f"src/{source}:{number}"


def layer_of(path: Path) -> str | None:
    parts = (path.with_suffix(""), *path.parents)
    return next((str(part) for part in parts if str(part) in LAYERS), None)


def cycles(graph: Graph) -> Iterator[str]:
    """Describe one cycle for each edge that leads back in a depth-first walk."""
    done: set[str] = set()

    def walk(trail: list[str]) -> Iterator[str]:
        for target in graph.get(trail[-1], {}):
            if target in trail:
                ring = trail[trail.index(target):] + [target]
                steps = (f"\n  {graph[a][b]}: {a} includes {b}" for a, b in zip(ring, ring[1:]))
                yield "these include each other:" + "".join(steps)
            elif target not in done:
                yield from walk(trail + [target])
        done.add(trail[-1])

    for start in graph:
        if start not in done:
            yield from walk([start])


def faults() -> Iterator[str]:
    modules: Graph = {}
    folders: Graph = {}
    for source, target, place in includes():
        upper, lower = layer_of(source), layer_of(target)
        if upper is None or lower is None:
            yield f"{place}: the folder of {target if upper else source} is not in LAYERS"
        elif LAYERS.index(lower) > LAYERS.index(upper):
            yield f"{place}: {upper}/ may not include {target}, which is in a higher layer"
        elif upper == lower:
            for graph, a, b in ((modules, str(source.with_suffix("")), str(target.with_suffix(""))),
                                (folders, f"{source.parent}/", f"{target.parent}/")):
                if a != b:
                    graph.setdefault(a, {}).setdefault(b, place)
    yield from cycles(modules)
    yield from cycles(folders)


def main() -> int:
    wanted = [os.path.relpath(Path(name).resolve(), SOURCES.parent) + "/" for name in sys.argv[1:]]
    found = [fault for fault in faults() if not wanted or any(name in fault for name in wanted)]
    for fault in found:
        print(fault, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
