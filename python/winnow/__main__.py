"""The `winnow` command."""

import os
import sys

from winnow import _core


def main() -> int:
    package = os.path.dirname(os.path.abspath(__file__))
    words = [os.fsencode(word) for word in sys.argv[1:]]
    # Standard output is for the core's result alone, and Ray would print its news there.
    sys.stdout = sys.stderr
    return _core.main(os.fsencode(sys.executable), os.fsencode(package), words)


if __name__ == "__main__":
    sys.exit(main())
