"""One followed target: motion on every frame, and the network's verdicts whenever they come."""

from collections.abc import Callable

from ragtrack_core.errors import InputError
from ragtrack_core.result import Box, Result, State
from ragtrack_core.sensors.frame import Frame
from ragtrack_core.tracking.flow import Moment
from ragtrack_core.tracking.motion import Motion
from ragtrack_core.tracking.policy import Look, Policy, Verdict
from ragtrack_core.tracking.saved import SavedTarget
from ragtrack_core.tracking.wish import Start

BACKED_SECONDS = 1.0
"""How long an answer keeps a box `tracking` while flow follows it, ..."""
BLIND_SECONDS = 0.45
"""... and while flow fails or the picture stands still."""
LOST_SECONDS = 3.0
"""Without any answer for this long, which outlasts a thermal shutter, the target is `lost`."""
UNBACKED_SCORE = 0.25
_LEAST_SIZE = 1
_LEAST_IN_VIEW = 0.2
_STEADY_FLOW = 0.6
_LONGEST_WAIT = {State.TRACKING: 0.085, State.UNCERTAIN: 0.05, State.LOST: 0.115}
"""Seconds of a recording between looks on a CPU, close to what a robot's network manages, ..."""
_CERTAIN_SCORE, _LONGEST_CERTAIN_WAIT = 0.97, 0.15
"""... and longer while there is no doubt."""
_HURRIED_FROM, _STARVED_FROM, _NEWEST_SHARE = 0.03, 0.2, 0.2
"""Two means of the seconds that a live network skips between looks, and the newest look's share in that mean."""


class Target:
    def __init__(self, id: str, policy: Policy, frame: Frame, start: Start, lost: bool = False) -> None:
        box, text, self._confidence = start
        self.id, self.policy, self.motion = id, policy, Motion(frame, box)
        self.words = self.text = text
        """The user's own text, and the one that is followed."""
        self.behind = False
        """It started on an earlier frame, and has not reached the newest yet."""
        self.looked_at: Frame | None = None
        self._verdict = Verdict(State.TRACKING, 1.0, tuple(frame.seeing(box)), box)
        if lost:
            self._verdict = Verdict(State.LOST, 0.0, ())
            self.motion.coast()
        self._answered_at, self._period, self._skipped = frame.time, 0.0, 0.0
        self._verdict_was_late = self._is_doubted = False
        self._renewed_now, self._renewed_next = True, False
        """Whether this frame shows a renewal, and whether the next will."""
        self._last_tracked = box, frame.size

    @property
    def frame(self) -> Frame:
        return self.motion.frame

    @property
    def result(self) -> Result:
        verdict, frame, velocity = self._aged_verdict(), self.frame, self.motion.velocity
        age, state = frame.time - self._answered_at, self._state(verdict)
        last, size = self._last_tracked
        box = last.scaled(frame.size[0] / size[0], frame.size[1] / size[1]) if state is State.LOST else self._box()
        return Result(
            box,
            verdict.score if state is verdict.state else min(verdict.score, UNBACKED_SCORE) * (state is not State.LOST),
            state,
            self.id,
            self.text,
            tuple(camera for camera in frame.seeing(box) if camera in verdict.cameras) or tuple(frame.seeing(box)),
            self._renewed_now and state is State.TRACKING,
            (0.0, 0.0) if state is State.LOST else (velocity.real, velocity.imag),
            age,
            verdict.edge,
            self._confidence,
        )

    def saved(self) -> SavedTarget:
        if not self.policy.album:
            raise InputError("the paper's policy keeps no views of a target, so it cannot save one")
        return SavedTarget(self.id, self.words, self.text, self._confidence, *self._last_tracked, self.policy.album)

    @property
    def waited(self) -> float:
        """Seconds of footage since the network last took a frame."""
        return self.frame.time - self.looked_at.time if self.looked_at else float("inf")

    def with_words(self, description: str) -> str:
        """The text to follow once the describer has said this; the user's words stay, and come first."""
        if self.words.lower() in description.lower():
            return description
        return f"{self.words.rstrip('. ')}; {description}"

    def advance(self, moment: Moment) -> None:
        self._note_if_tracked()
        self._period = moment.frame.time - self.frame.time
        self.motion.advance(moment)
        self._renewed_now, self._renewed_next = self._renewed_next, False

    def has_news(self) -> bool:
        """Whether the newest frame can show the network something that it has not seen."""
        if self.looked_at is None:
            return bool(self.frame.views)
        if self.policy.every_frame:
            return self.looked_at is not self.frame
        return bool(self.frame.views) and self.frame.changed_at != self.looked_at.changed_at

    def is_due(self) -> bool:
        """For a recording, where the network could take every frame but flow makes that needless."""
        unsteady = self._verdict.state is State.TRACKING and self.motion.flow_quality < _STEADY_FLOW
        is_certain = self._verdict.state is State.TRACKING and self._verdict.score > _CERTAIN_SCORE
        longest = _LONGEST_CERTAIN_WAIT if is_certain else _LONGEST_WAIT[self._verdict.state]
        return self.policy.every_frame or unsteady or not 0 < self.waited <= longest - self._period

    def look(self, warn: Callable[[], object] = lambda: None) -> Look:
        """Where frames go on during the look, `warn` is to have `doubt` called."""
        if self._verdict_was_late:
            self._skipped += _NEWEST_SHARE * (self.waited - self._period - self._skipped)
        self.looked_at = self.frame
        hurried, starved = self._skipped > _HURRIED_FROM, self._skipped > _STARVED_FROM
        return Look(self.policy, self.motion.predict()._replace(hurried=hurried, starved=starved, warn=warn), self.text)

    def doubt(self) -> None:
        """Until the next verdict."""
        self._is_doubted = True

    def accept(self, look: Look, verdict: Verdict, late: bool = False) -> None:
        """A `late` verdict came after its frame was reported, so the next frame is the first to show it."""
        if not verdict.conclusive:
            self.motion.carry_on()
            return
        if late:
            self._renewed_next |= verdict.renewed
        else:
            self._renewed_now = verdict.renewed
        self._verdict_was_late = late
        self._verdict, self._answered_at, self._is_doubted = verdict, look.prediction.frame.time, False
        if verdict.box:
            self.motion.correct(verdict.box, verdict.strength)
        else:
            self.motion.coast()

    def _aged_verdict(self) -> Verdict:
        return self.policy.aged(self._verdict, self.frame.time - self._answered_at)

    def _box(self) -> Box:
        box = self.motion.estimate.box
        return box.clipped(self.frame.size, min(_LEAST_SIZE, box.w, box.h))

    def _state(self, aged: Verdict) -> State:
        frame, state, box = self.frame, aged.state, self.motion.estimate.box
        age, still = frame.time - self._answered_at, frame.time - frame.changed_at
        if age > LOST_SECONDS and not self.behind:
            return State.LOST
        unbacked = age > BACKED_SECONDS or max(still, self.motion.blind_seconds) > BLIND_SECONDS or not frame.views
        gone = age > 0 and box.share_in(frame.size) < _LEAST_IN_VIEW
        is_unsure = unbacked or gone or self.behind or self._is_doubted
        return State.UNCERTAIN if state is State.TRACKING and is_unsure else state

    def _note_if_tracked(self) -> None:
        if self._state(self._aged_verdict()) is State.TRACKING:
            self._last_tracked = self._box(), self.frame.size
