"""Runs a model on a provider beside the CPU, and says whether the result can be an oracle."""

from collections import Counter
from contextlib import closing
from dataclasses import dataclass

from samebits.errors import DeviceError
from samebits.oracle.platforms import Platform
from samebits.oracle.providers import CPU, Provider
from samebits.oracle.runtime import Observation, identify, observe
from samebits.oracle.subject import Subject
from samebits.runners.worker import Worker


@dataclass(frozen=True)
class Measurement:
    """`sessions` has one observation from each process.

    `cpu` is the provider's own CPU path where it has one, and else the runtime's. It is None where
    the CPU cannot run the model.
    """

    provider: Provider
    sessions: tuple[Observation, ...]
    cpu: Observation | None

    @property
    def digest(self) -> str:
        return self.sessions[0].digests[0]

    @property
    def seconds(self) -> float:
        return min(session.seconds for session in self.sessions)

    @property
    def unstable(self) -> str | None:
        if any(len(set(session.digests)) > 1 for session in self.sessions):
            return "its output changes from run to run"
        if any(session.digests[0] != self.digest for session in self.sessions):
            return "its output changes from process to process"
        return None

    @property
    def not_engaged(self) -> str | None:
        """Why the provider gets no credit for the result, if it gets none."""
        name = self.provider.name
        for session in self.sessions:
            if others := {p: nodes for p, nodes in session.nodes.items() if p != name}:
                left = "; ".join(f"{p} ran {_counted(nodes)}" for p, nodes in others.items())
                share = "only part of" if name in session.nodes else "none of"
                return f"{name} ran {share} the model: {left}"
            if name not in session.nodes:
                return f"{name} ran none of the model: the profile shows no node"
        if held := self.provider.on_cpu:
            if not self.cpu or self.cpu.nodes.keys() != {name}:
                return f"{held} cannot run the model, so nothing shows that it left the CPU"
            if self.digest in self.cpu.digests:
                return f"its digest is that of {held}, so nothing shows that it left the CPU"
        return None

    def details(self) -> dict[str, str | int | bool]:
        nodes = self.sessions[0].nodes
        details: dict[str, str | int | bool] = {
            "nodesOnProvider": len(nodes.get(self.provider.name, ())),
            "nodes": sum(map(len, nodes.values())),
            "microseconds": round(self.seconds * 1e6),
        }
        if self.cpu:
            details["cpuProvider"] = str(self.provider.on_cpu or CPU)
            details["cpuSha256"] = self.cpu.digests[0]
            details["cpuMicroseconds"] = round(self.cpu.seconds * 1e6)
        return details


class Bench:
    """A provider on this machine. Each call into the runtime has `seconds` to answer."""

    def __init__(self, provider: Provider, seconds: float) -> None:
        self._provider, self._seconds = provider, seconds
        self._worker = Worker()

    def platform(self) -> Platform:
        return self._worker.call(self._seconds, identify, self._provider)

    def measure(self, subject: Subject, *, processes: int) -> Measurement:
        sessions = [self._observe(self._worker, subject, self._provider)]
        for _ in range(processes - 1):
            with closing(Worker()) as fresh:
                sessions.append(self._observe(fresh, subject, self._provider))
        cpu: Observation | None = sessions[0]
        if self._provider != CPU:
            try:
                cpu = self._observe(self._worker, subject, self._provider.on_cpu or CPU)
            except DeviceError:
                cpu = None
        return Measurement(self._provider, tuple(sessions), cpu)

    def close(self) -> None:
        self._worker.close()

    def _observe(self, worker: Worker, subject: Subject, provider: Provider) -> Observation:
        try:
            return worker.call(self._seconds, observe, subject.model, provider, subject.inputs)
        except DeviceError as error:
            raise DeviceError(f"{subject.model} did not run on {provider}: {error}") from error


def _counted(nodes: tuple[str, ...]) -> str:
    return ", ".join(f"{count} {name}" for name, count in Counter(nodes).most_common(8))
