"""Serves one stalled Magnum stack until it is killed, and prints the OS_* variables that log in.

Run it with the folder that holds `sim` on PYTHONPATH: python3 -m sim
"""

import argparse
import os
import signal

from . import MINUTE, Sim

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--ports", type=int, nargs=3, default=[0, 0, 0], metavar=("KEYSTONE", "HEAT", "NOVA"))
parser.add_argument("--name", default="deb", help="the stack's name")
parser.add_argument("--age", type=float, default=20, help="minutes since the stack began")
parser.add_argument("--timeout", type=int, default=60, help="the stack's timeout_mins")
parser.add_argument("--env-file", help="also write the variables here; the file appears once all is ready")
options = parser.parse_args()

with Sim(options.ports) as sim:
    stack = sim.stack(options.name, age=options.age * MINUTE, timeout=options.timeout)
    lines = "".join(f"{key}={value}\n" for key, value in (sim.env() | {"SIM_STACK_ID": stack.id}).items())
    if options.env_file:
        with open(f"{options.env_file}.new", "w") as file:
            file.write(lines)
        os.replace(file.name, options.env_file)
    print(lines, end="", flush=True)
    signal.pause()
