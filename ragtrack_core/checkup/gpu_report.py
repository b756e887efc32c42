"""Everything that needs a GPU, within a time limit, as one Markdown report."""

import multiprocessing
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from ragtrack_core.checkup import install, trials
from ragtrack_core.checkup.trials import Rows
from ragtrack_core.model.weights import named_file

SECONDS = 570.0
_LEAST_SECONDS = 15.0


def _within(seconds: float, trial: Callable[[], Rows]) -> Rows:
    """In a process of its own, since a fault on a GPU spoils its process and a build cannot be interrupted."""
    if seconds < _LEAST_SECONDS:
        return [{"verdict": "not run: the time was up"}]
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        try:
            return pool.apply_async(trial).get(seconds)
        except multiprocessing.TimeoutError:
            return [{"verdict": f"not finished in {seconds:.0f} s; --minutes gives more time"}]
        except Exception as error:
            return [{"verdict": f"FAULT: {error!r:.300}"}]


def _table(rows: Rows) -> str:
    names = list(dict.fromkeys(name for row in rows for name in row))
    cells = [names, ["---"] * len(names), *([row.get(name, "") for name in names] for row in rows)]
    return "\n".join(
        f"| {' | '.join(' '.join(str(cell).replace('|', '/').split()) for cell in line)} |" for line in cells
    )


def sections(model: str, device: str, repeats: int, seconds: float) -> Iterator[str]:
    deadline = time.monotonic() + seconds
    yield "## Machine\n\n```\n" + "\n".join(map(str, install.checks())) + "\n```"
    models = [model] + ["base"] * (model != "base" and named_file("base").is_file())
    if "base" not in models:
        yield "`base` is not installed, so it is not measured. `ragtrack convert` installs it."
    with TemporaryDirectory() as folder:
        # Each has a share of the time that is left. Compiling comes first, so that the others use its result.
        plan: list[tuple[str, float, Callable[[], Rows]]] = [
            ("Compiling", 0.35, partial(trials.compile_step, model, device)),
            *((f"Parity of {Path(one).name}", 0.3, partial(trials.parity, one, device, repeats)) for one in models),
            *((f"Speed of {Path(one).name}", 0.3, partial(trials.benchmark, one, device, repeats)) for one in models),
            ("Stalls", 0.5, partial(trials.stalls, model, device, repeats)),
            ("Parity under ONNX Runtime", 1, partial(trials.onnx_parity, model, device, repeats, Path(folder))),
        ]
        for title, share, trial in plan:
            yield f"## {title}\n\n{_table(_within(share * (deadline - time.monotonic()), trial))}"
