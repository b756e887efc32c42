"""Findings about a node's health, published on /diagnostics."""

import time
from dataclasses import dataclass, field
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR
_LOG_PERIOD, _RECENT_SECONDS = 10.0, 2.0


@dataclass
class Finding:
    name: str
    problem: str | None = None
    values: dict[str, object] = field(default_factory=dict)
    level: bytes = WARN
    logged: bool = False
    """The problem was logged when it happened, or is not worth a line."""


class Recent:
    """The last thing that went wrong, for a few seconds."""

    def __init__(self) -> None:
        self._text, self._at = "", 0.0

    def note(self, problem: object) -> None:
        self._text, self._at = str(problem), time.monotonic()

    @property
    def problem(self) -> str | None:
        return self._text if time.monotonic() - self._at < _RECENT_SECONDS else None


class Reporter:
    """Publishes findings, and logs each problem at most every ten seconds."""

    def __init__(self, node: Any) -> None:
        self._node = node
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._logged_at: dict[str, float] = {}

    def warn(self, key: str, text: str) -> None:
        now = time.monotonic()
        if now - self._logged_at.get(key, -_LOG_PERIOD) >= _LOG_PERIOD:
            self._logged_at[key] = now
            self._node.get_logger().warning(text)

    def publish(self, findings: list[Finding], log: bool = False) -> None:
        message, name = DiagnosticArray(), f"{self._node.get_namespace()}/{self._node.get_name()}".lstrip("/")
        message.header.stamp = self._node.get_clock().now().to_msg()
        for finding in findings:
            if log and finding.problem and not finding.logged:
                self.warn(finding.name, finding.problem)
            status = DiagnosticStatus(name=f"{name}: {finding.name}", hardware_id=name, message=finding.problem or "ok")
            status.level = finding.level if finding.problem else OK
            status.values = [KeyValue(key=key, value=str(value)) for key, value in finding.values.items()]
            message.status.append(status)
        self._publisher.publish(message)
