"""What redaction costs beside reading, and how many traces it changes."""

import argparse
import time

from trodden.readers.files import read_traces
from trodden.redaction import redact_trace


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="+", help="trace files")
    paths = parser.parse_args().paths
    began = time.process_time()
    traces = list(read_traces(paths, print))
    read = time.process_time()
    changed = sum(redact_trace(trace) != trace for trace in traces)
    reading, redacting = (1e6 * spent / len(traces) for spent in (read - began, time.process_time() - read))
    print(f"{changed} of {len(traces)} changed; µs each: {reading:.0f} to read, {redacting:.0f} to redact")


if __name__ == "__main__":
    main()
