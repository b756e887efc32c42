"""The tracker's rates, skew, drops, latency and memory, judged against their thresholds."""

import time
from collections import Counter, deque
from types import SimpleNamespace

import numpy as np
import psutil

from ragtrack_core.live.session import Session
from ragtrack_core.live.updates import Update
from ragtrack_core.sensors.alignment import MISALIGNED
from ragtrack_ros.common.camera import SILENCE, Camera
from ragtrack_ros.common.diagnostics import ERROR, WARN, Finding


class Monitor:
    def __init__(self, session: Session, cameras: dict[str, Camera], settings: SimpleNamespace) -> None:
        self._session, self._cameras, self._settings = session, cameras, settings
        self._frames: deque[tuple[float, float, float | None]] = deque(maxlen=300)
        self._errors: dict[str, tuple[float, str]] = {}
        self._counts: Counter[str] = Counter()
        self._checked_at = time.monotonic()

    def record(self, update: Update) -> None:
        now = time.monotonic()
        self._frames.append((now, now - update.pair.arrival, update.pair.skew))

    def record_error(self, source: str, cause: str) -> None:
        self._errors[source] = time.monotonic(), cause

    def findings(self) -> list[Finding]:
        now = time.monotonic()
        recent = [frame for frame in list(self._frames) if now - frame[0] < SILENCE]
        errors = {source: cause for source, (at, cause) in list(self._errors.items()) if now - at < SILENCE}
        cameras = [self._camera(name, camera, errors.get(name)) for name, camera in list(self._cameras.items())]
        return [
            self._tracker([latency for _, latency, _ in recent], errors.get("tracker")),
            *cameras,
            self._pairing(recent),
        ]

    def _tracker(self, latencies: list[float], error: str | None) -> Finding:
        now, counts, results = time.monotonic(), Counter(dict(self._session.counts)), self._session.results
        rates = {name: (counts[name] - self._counts[name]) / max(now - self._checked_at, 1e-3) for name in counts}
        self._counts, self._checked_at = counts, now
        median, p99 = np.percentile(latencies or [0], (50, 99))
        memory = psutil.Process().memory_info().rss / 2**20
        values: dict[str, object] = {
            "engine": self._session.tracker.engine.name,
            "targets": ", ".join(f"{result.id} {result.state}" for result in results),
            "rate_hz": round(rates.get("processed", 0), 1),
            "network_hz": round(rates.get("answers", 0), 1),
            "latency_median_ms": round(1000 * median, 1),
            "latency_p99_ms": round(1000 * p99, 1),
            "memory_mb": round(memory),
            **{f"frames_{name}": counts[name] for name in ("processed", "dropped", "bad", "failed")},
        }
        if error:
            return Finding("tracker", error, values, ERROR, logged=True)
        if median > self._settings.warn_latency:
            return Finding(
                "tracker", f"latency is {median:.2f} s, above warn_latency {self._settings.warn_latency}", values
            )
        if memory > self._settings.warn_memory:
            return Finding(
                "tracker", f"memory is {memory:.0f} MB, above warn_memory {self._settings.warn_memory}", values
            )
        return Finding("tracker", None, values)

    def _camera(self, name: str, camera: Camera, error: str | None) -> Finding:
        status, rate = self._session.rig.status[name], camera.rate
        problem = error or camera.problem()
        if not problem and rate and status in ("blank", "frozen", "misaligned"):
            problem = MISALIGNED if status == "misaligned" else f"{camera.topic} is {status}"
        if not problem and 0 < rate < self._settings.warn_rate and self._session.counts[name] > 5:
            problem = f"{camera.topic} sends {rate:.1f} Hz, below warn_rate {self._settings.warn_rate}"
        level = WARN if any(one.rate for one in self._cameras.values()) else ERROR
        values = {"topic": camera.topic, "rate_hz": round(rate, 1), "status": status}
        return Finding(name, problem, values, level, logged=bool(error) or problem is MISALIGNED)

    def _pairing(self, recent: list[tuple[float, float, float | None]]) -> Finding:
        skews, pairer = [skew for *_, skew in recent if skew is not None], self._session.pairer
        skew, cameras = float(np.median(np.abs(skews))) if skews else 0.0, list(self._cameras.values())
        problem = None
        if skew > self._settings.max_skew and all(camera.rate for camera in cameras):
            problem = (
                f"the stamps of {' and '.join(camera.topic for camera in cameras)} are {skew:.3f} s apart, above "
                f"max_skew {self._settings.max_skew}, so RGB is used alone; "
                + pairer.explain_skew(skew, self._cameras["thermal"].rate)
            )
        values = {"skew_ms": skew, "offset_ms": pairer.offset, "thermal_delay_ms": pairer.thermal_delay}
        return Finding("pairing", problem, {name: round(1000 * value, 1) for name, value in values.items()})
