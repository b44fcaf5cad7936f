"""The threads that do a running graph's slow work."""

from sordino.rt.contract.jobs import Worker, worker_for
from sordino.rt.engine.node import Instance
from sordino.rt.engine.schedule import Plan


class Workers:
    def __init__(self) -> None:
        self._workers: dict[Instance, Worker] = {}

    def serve(self, *plans: Plan) -> None:
        """Have a worker for each plugin with jobs in `plans`, and for no other."""
        wanted = {each for plan in plans for each in plan.instances.values() if each.node.block._job.work}
        for instance in wanted - self._workers.keys():
            self._workers[instance] = worker_for(instance.node.block._job)
        for instance in self._workers.keys() - wanted:
            self._workers.pop(instance).stop()
