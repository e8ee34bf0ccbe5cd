"""Times a compiled language model, and counts what a long generation allocates."""

from ..context import Context
from ..graphs import language_model, uniform_packing
from ..processes import Command, run
from ..programs import link
from ..report import Outcome, counted, progress
from ..timing import least_milliseconds
from ..workloads import LANGUAGE_MODEL

# The group size of each scheme that has groups.
_SCHEMES = {"W4A16": 32, "W4A8_DYNAMIC": 32, "W8A16": None}
_CAPACITY, _LARGE_CAPACITY = 512, 8192
_PROMPT = 128
_THREADS = (1, 2)
_ROUNDS, _CAPACITY_ROUNDS, _TOKEN_RUNS = 6, 40, 4
_LIMIT_OF_LARGE_CACHE = 1.1


def check(context: Context, outcome: Outcome) -> None:
    """Fails if a generation allocates after its longest shapes, or a larger cache slows it."""
    schemes = context.select(_SCHEMES)
    programs = {scheme: _build(context, scheme, _CAPACITY) for scheme in schemes}
    _measure_speed(programs, outcome)
    scheme = schemes[0]
    _compare_capacities(scheme, programs[scheme], _build(context, scheme, _LARGE_CAPACITY), outcome)
    _count_allocations(programs, outcome)


def _build(context: Context, scheme: str, capacity: int) -> Command:
    graph = language_model(context.cache, capacity)
    settings = uniform_packing(scheme, _SCHEMES[scheme])
    return link("decode", graph.cached_library(context.compiler, scheme, settings))


def _command(program: Command, mode: str, threads: int, tokens: int, length: int) -> Command:
    return [*program, mode, *map(str, (threads, tokens, length))]


def _measure_speed(programs: dict[str, Command], outcome: Outcome) -> None:
    rows = {scheme: [f"`{scheme}`"] for scheme in programs}
    head = ["Scheme"]
    for title, tokens, runs in (("Prompt", _PROMPT, 1), ("Generation", 1, _TOKEN_RUNS)):
        for threads in _THREADS:
            head.append(f"{title}, {counted(threads, 'thread')}")
            progress(head[-1])
            commands = {
                scheme: _command(program, "time", threads, tokens, _PROMPT)
                for scheme, program in programs.items()
            }
            times = least_milliseconds(commands, _ROUNDS, runs, threads)
            for scheme, milliseconds in times.items():
                rows[scheme].append(f"{tokens / milliseconds * 1e3:,.0f}")
    outcome.add_table(f"{LANGUAGE_MODEL}, tokens a second", head, rows.values())


def _compare_capacities(scheme: str, small: Command, large: Command, outcome: Outcome) -> None:
    progress("comparing capacities")
    commands = {str(each): _command(each, "time", 1, 1, _PROMPT) for each in (small, large)}
    base, time = least_milliseconds(commands, _CAPACITY_ROUNDS, _TOKEN_RUNS, 1).values()
    head = ("Scheme", f"Cache of {_CAPACITY}", f"Cache of {_LARGE_CAPACITY:,}", "Ratio")
    row = (f"`{scheme}`", f"{base:.2f} ms", f"{time:.2f} ms", f"{time / base:.2f}")
    outcome.add_table(f"Time of token {_PROMPT}, on 1 thread", head, [row])
    outcome.require(
        time <= _LIMIT_OF_LARGE_CACHE * base,
        f"a cache of {_LARGE_CAPACITY} makes a token {time / base:.2f} times as slow",
    )


def _count_allocations(programs: dict[str, Command], outcome: Outcome) -> None:
    rows = []
    for scheme, program in programs.items():
        progress(f"{scheme}: generating")
        # A longer prompt would itself need more memory than any later token.
        first, second = run(_command(program, "allocations", 1, 1, _CAPACITY)).split()
        rows.append((f"`{scheme}`", first, second))
        outcome.require(second == "0", f"{scheme}: {second} allocations after the longest shapes")
    head = ("Scheme", "First generation", "Second generation")
    outcome.add_table(f"Allocations while generating {_CAPACITY - 1} tokens", head, rows)
