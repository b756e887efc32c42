"""An evaluation's figures on standard output."""

import json

from ragtrack_core.evaluation.summary import Evaluation


def print_scores(evaluation: Evaluation, as_json: bool) -> None:
    """As JSON, the first tracker's figures are at the top and any others are under `others`."""
    figures = {tracker: evaluation.headline(tracker) for tracker in evaluation.runs}
    if as_json:
        first = figures.pop(next(iter(figures)))
        print(json.dumps({**first, "warnings": evaluation.warnings, **({"others": figures} if figures else {})}))
        return
    for tracker, one in figures.items():
        parts = [f"{key.upper()} {one[key]:.2f}" for key in ("pr", "npr", "sr") if key in one]
        parts.append("wrong {wrong:.1f}%, found {found:.1f}%".format(**one))
        parts.append(f"long-term F {one['long_term']['f_score']:.1f}")
        if one["latency"]:
            parts.append("median {median_ms} ms, p99 {p99_ms} ms, {dropped} dropped".format(**one["latency"]))
        print(f"{tracker}: {', '.join(parts)} ({one['sequences']} sequence(s), {one['frames']} frames)")
