"""Times each stage of one `analyze`, from its progress callbacks.

python benchmarks/stages.py BILLS [--customers FILE]
"""

import argparse
import tempfile
from collections import Counter
from itertools import pairwise
from pathlib import Path
from time import perf_counter

lazy from midas_es import analyze


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bills")
    parser.add_argument("--customers")
    options, stage_starts = parser.parse_args(), []

    def record_stage(stage: object) -> None:
        stage_starts.append((str(stage).partition(":")[0], perf_counter()))

    record_stage("Importing")

    analysis = analyze(options.bills, customers=options.customers, progress=record_stage)
    record_stage("Explaining three suspects")
    analysis.get_customer_details(analysis.suspects["customer_id"].head(3))
    record_stage("Writing the results")
    with tempfile.TemporaryDirectory() as directory:
        analysis.write(Path(directory) / "results.csv")
        record_stage("End")
    seconds = Counter()
    for (stage, start), (_, end) in pairwise(stage_starts):
        seconds[stage] += end - start
    for stage, duration in seconds.items():
        print(f"{stage:<28}{duration:7.2f} s")


if __name__ == "__main__":
    main()
