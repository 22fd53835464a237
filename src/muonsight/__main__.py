import sys

from muonsight.cli import main

sys.exit(main())
