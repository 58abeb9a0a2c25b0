"""Writes the dashboards' JSON into the folder that is given, or the one above this file."""

import json
import sys
from pathlib import Path

from bandwidth import bandwidth
from fabric import latency, overview
from ports import congestion, infiniband


def main() -> None:
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parent.parent
    for board in [overview(), latency(), bandwidth(), congestion(), infiniband()]:
        text = json.dumps(board, indent=1, ensure_ascii=False)
        (folder / f"{board['uid']}.json").write_text(text + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
