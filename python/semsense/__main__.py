import sys

from semsense.cli import main

if __name__ == "__main__":
    sys.exit(main())
