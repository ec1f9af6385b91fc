"""Creates stacks on the lab in $LAB_RUN, and plays the guest's part."""

import argparse
import os
from pathlib import Path

import yaml

from cloud import SILENT_HANG, Cloud
from stack import Stack

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--user", default="demo", choices=["demo", "acme", "admin"])
verbs = parser.add_subparsers(dest="verb", required=True)
for verb, purpose, arguments in [
    ("magnum", "create a Kubernetes cluster from Magnum's templates", ["name"]),
    ("template", "create a stack from one file", ["name", "file"]),
    ("signal", "answer the deployment at a path", ["name", "path"]),
    ("notify", "send a signal to the wait condition handle at a path", ["name", "path"]),
    ("poll", "fetch the metadata of the server at a path, as its agent does", ["name", "path"]),
    ("delete", "delete a stack", ["name"]),
    ("hand-guests", "from now on hand guests 'controller' and 10.0.0.10, which nothing here contacts", []),
]:
    command = verbs.add_parser(verb, help=purpose)
    for argument in arguments:
        command.add_argument(argument)
    if verb in ("magnum", "template"):
        command.add_argument("--timeout", type=int, default=60, help="minutes")
        command.add_argument("-P", action="append", default=[], metavar="PARAMETER=VALUE")
args = parser.parse_args()

cloud = Cloud(os.environ["LAB_RUN"])
user = cloud.log_in(args.user)
parameters = dict(pair.split("=", 1) for pair in getattr(args, "P", []))
if args.verb == "hand-guests":
    cloud.hand_guests(**SILENT_HANG)
elif args.verb == "magnum":
    print(user.magnum(args.name, args.timeout, neutron=True, **parameters).id)
elif args.verb == "template":
    source = yaml.safe_load(Path(args.file).read_text())
    print(user.create(source, args.name, timeout=args.timeout, parameters=parameters).id)
else:
    found = user.heat("GET", f"/stacks?name={args.name}")["stacks"]
    if not found:
        parser.error(f"{args.user} has no stack {args.name}")
    getattr(Stack(user, args.name, found[0]["id"]), args.verb)(*([args.path] if "path" in args else []))
