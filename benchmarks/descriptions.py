"""The default describer on each sequence's first frame, as a Markdown table."""

import argparse
import json
from pathlib import Path

from ragtrack_core import Box
from ragtrack_core.io.datasets import find_sequences
from ragtrack_core.language.describer import Describer
from ragtrack_core.sensors.rig import Rig


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data, describer = parser.parse_args().data, Describer.load()
    requests = json.loads((data / "text_queries.json").read_text())["present"]
    for sequence in find_sequences(data / "sequences"):
        first, words = next(sequence.footage.samples()), requests.get(sequence.name, "")
        result = describer.describe(Rig().frame(first.rgb, first.thermal), Box(*sequence.truths[0, 0]), words)
        print(f"| `{sequence.name}` | {words} | {result.text} | {result.objection or 'used'} |", flush=True)


if __name__ == "__main__":
    main()
