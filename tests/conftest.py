"""What the whole test run needs."""

import signal

# A shell's background jobs ignore Ctrl-C, and the tests that interrupt a fit would never end.
signal.signal(signal.SIGINT, signal.default_int_handler)
