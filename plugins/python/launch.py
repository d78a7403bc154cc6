"""Runs the plugin in the file given, with the copy of the SDK that lies beside this script."""

import os
import sys

# Whatever a library prints, from its import on, must stay out of the handshake.
handshake = os.dup(1)
os.dup2(2, 1)

from thalweg.server import load, serve  # noqa: E402

serve(*load(sys.argv[1]), handshake=handshake)
