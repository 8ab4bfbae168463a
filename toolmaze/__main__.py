import sys

from toolmaze.cli import main

sys.exit(main())
