import sys

from condor_tui.cli import main

sys.exit(main())
