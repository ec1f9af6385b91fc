"""`wait`, running beside a test."""

from cloud import unique
from harness.product import PATIENCE, eventually
from harness.sim_fixtures import QUICK

# `wait` needs no settings file, so its tests give it none.
FAST = {f"HEAT_WATCHDOG_POLL__{key.upper()}": value for key, value in QUICK.items()}


class Waiting:
    """A running `wait`. Its standard error is `log`."""

    def __init__(self, product, env, *args, **streams):
        self.result = product.folder / unique("result")
        with self.result.open("w") as stdout:
            environment = product.environment(env)
            self.process = product.start(product.command("wait", *args), env=environment, stdout=stdout, **streams)

    @property
    def log(self):
        return self.process.log.read_text()

    def says(self, words, times=1):
        eventually(lambda: self.log.count(words) >= times or self.process.poll() is not None, words)
        assert self.log.count(words) >= times, self.log
        return self

    def ends(self, status):
        """Returns its standard output."""
        assert self.process.wait(PATIENCE) == status, self.log
        return self.result.read_text()
