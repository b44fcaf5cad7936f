"""Which running plugins carry on in a new graph."""

from collections.abc import Hashable, Mapping
from graphlib import CycleError, TopologicalSorter

from sordino.kernels.jit.struct import memory_of
from sordino.rt.engine.node import Instance
from sordino.rt.graphs.graph import Graph


def predecessors(graph: Graph, running: Mapping[str, Instance]) -> dict[str, str]:
    """Return the running name of each step whose plugin object is running. An object's places pair off in order."""
    unclaimed, names = dict(running), {}
    for name, step in graph.steps.items():
        if old_name := next((key for key, old in unclaimed.items() if old.plugin is step.plugin), None):
            names[name] = old_name
            del unclaimed[old_name]
    return names


def in_order(graph: Graph, kept: Mapping[str, Instance], old: Graph, running: Mapping[str, Instance]) -> set[str]:
    """Return the names of `kept` that can run in both graphs at once.

    Two plugins that change places would each feed the other, so the one with less state is left out.
    """
    names = {instance: name for name, instance in kept.items()}
    while True:
        sorter = TopologicalSorter[Hashable]()
        shared = {name: instance for instance, name in names.items()}
        for steps, nodes in ((old.steps, running), (graph.steps, shared)):
            for name, step in steps.items():
                sources = [port.step.name for ports in (*step.inputs, [step.events]) for port in ports if port.step]
                sorter.add(nodes.get(name, name), *(nodes.get(source, source) for source in sources))
        try:
            sorter.prepare()
            return set(shared)
        except CycleError as error:
            looped = [node for node in error.args[1] if node in names and node in running.values()]
            del names[min(looped, key=lambda instance: len(memory_of(instance.state)))]
