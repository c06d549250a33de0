"""Ways to watch a fit on a cluster, and to stand in for a large one."""

import logging


class AtStep:
    """A callback that counts the steps of a fit, and acts after one of them."""

    def __init__(self, step, action):
        self.step, self.action, self.n_steps = step, action, 0

    def setup(self, estimator, context):
        pass

    teardown = on_fit_task_begin = setup

    def on_fit_task_end(self, estimator, context):
        if context.parent is not None:
            self.n_steps += 1
            if self.n_steps == self.step:
                self.action()


class InProcess(list):
    """Shards without a cluster."""

    def call(self, function, *arguments):
        return self.call_each(function, [arguments] * len(self))

    def call_each(self, function, arguments):
        return [function(shard, *own) for shard, own in zip(self, arguments, strict=True)]


def traffic(caplog, fit, *arguments):
    """Fit, and return the log's record of what passed between the client and the workers."""
    with caplog.at_level(logging.INFO, "headwood.distributed"):
        fit(*arguments)
    return [record for record in caplog.records if record.name == "headwood.distributed"][-1]
