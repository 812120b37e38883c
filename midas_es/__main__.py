"""The console entry point."""

import gc

lazy from midas_es.cli.app import main

_GC_THRESHOLD = 200_000


def run_program() -> None:
    """Run the command line with less garbage collection, since imports create many long-lived objects."""
    gc.set_threshold(_GC_THRESHOLD)

    try:
        main()
    finally:
        gc.freeze()


if __name__ == "__main__":
    run_program()
