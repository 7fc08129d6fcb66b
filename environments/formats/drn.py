"""Reading Storm's DRN format, a block at a time, so that the text of a large file is never all in memory."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...ltl.errors import ModelError
from ...ltl.limits import MODEL_TRANSITIONS
from ..cmp import CMP
from ..compiled import Floats, Indices
from .choices import Choices, Integers, from_choices, grouped, resolve_choices
from .compression import unpacked_blocks
from .drn_header import END_COMMENT, Header, SavedNames, read_header
from .drn_scanner import ACTION, END, MALFORMED, NUMBER, START, STATE, TRANSITION, distinct_pieces, scan_lines
from .numerals import probabilities_of
from .refusals import LineError, check_count, in_file, on_lines, shown

MAX_LINE_BYTES = 1 << 30
_MODEL = re.compile(rb"^[ \t]*@model[ \t\r]*\n", re.MULTILINE)
_REWARDS = re.compile(r"^\s*\[[^\]]*\]")
_LABEL = re.compile(r'"([^"]*)"|(\S+)')


def read(path: Path) -> CMP:
    with in_file(path):
        return read_drn(path, {})


def read_drn(path: Path, extra_labels: Mapping[str, Integers]) -> CMP:
    blocks = _whole_lines(unpacked_blocks(path))
    preamble, rest = _split_at_model(blocks)
    header = read_header(preamble.decode("utf-8-sig", errors="replace"))
    body = _Body(header, preamble.count(b"\n") + 1)
    for block in chain([rest], blocks):
        body.scan(block)
    choices, labels = body.finish()
    with on_lines(lambda position: body.line_of(TRANSITION, position)):
        if header.names is not None:
            return _with_saved_names(header.states, choices, labels, header.names)
        return from_choices(header.states, choices, {**extra_labels, **labels})


def _whole_lines(blocks: Iterable[bytes]) -> Iterator[bytes]:
    unfinished = bytearray()
    for block in blocks:
        if end := block.rfind(b"\n") + 1:
            yield b"".join([unfinished, memoryview(block)[:end]])
            unfinished.clear()
        unfinished += block[end:]
        if len(unfinished) > MAX_LINE_BYTES:
            raise ModelError(f"a line is longer than {MAX_LINE_BYTES:,} bytes")
    yield bytes(unfinished) + b"\n"


def _split_at_model(blocks: Iterator[bytes]) -> tuple[bytes, bytes]:
    before: list[bytes] = []
    for block in blocks:
        if match := _MODEL.search(block):
            return b"".join([*before, block[: match.start()]]), block[match.end() :]
        before.append(block)
    raise ModelError("there is no line `@model`; the file is cut short, or is not DRN")


class _Body:
    """Collects the lines after `@model`."""

    def __init__(self, header: Header, lines_before: int) -> None:
        self.header, self.lines_before = header, lines_before
        self.lines = self.states = self.transitions = 0
        self.ends_with_marker = False
        self.kinds: list[NDArray[np.uint8]] = []
        self.targets: list[Indices] = []
        self.probabilities: list[Floats] = []
        self.action_numbers: list[Indices] = []
        self.actions: dict[str, int] = {}
        self.labels: dict[str, list[Integers]] = defaultdict(list)

    def line_of(self, kind: int, position: int) -> int:
        return self.lines_before + 1 + int(np.flatnonzero(np.concatenate(self.kinds) == kind)[position])

    def scan(self, block: bytes) -> None:
        text = np.frombuffer(block, np.uint8)
        kinds = np.empty(np.count_nonzero(text == ord("\n")), np.uint8)
        fields = np.empty((3, len(kinds)), np.int32)
        scan_lines(text, kinds, fields)
        self.kinds.append(kinds)
        self.ends_with_marker |= END_COMMENT.encode() in block[-200:]

        def lines_of(kind: int) -> tuple[Indices, Indices, list[str]]:
            picked = fields.take(np.flatnonzero(kinds == kind), axis=1)
            return picked[NUMBER], *distinct_pieces(text, picked[START], picked[END])

        if MALFORMED in kinds:
            expected = "expected `state N`, `action NAME` or `N : PROBABILITY`"
            raise LineError(f"{expected}, found {shown(lines_of(MALFORMED)[2][0])}", self.line_of(MALFORMED, 0))
        self._add_states(*lines_of(STATE))
        self._add_actions(*lines_of(ACTION)[1:])
        self._add_transitions(*lines_of(TRANSITION))

    def _add_states(self, states: Indices, pieces: Indices, texts: list[str]) -> None:
        if (misplaced := np.flatnonzero(states != self.states + np.arange(len(states)))).size:
            due = self.states + int(misplaced[0])
            raise LineError(f"expected state {due}, found state {states[misplaced[0]]}", self.line_of(STATE, due))
        for piece, members in grouped(pieces):
            members = states[members]
            for quoted, bare in _LABEL.findall(_REWARDS.sub("", texts[piece])):
                self.labels[quoted or bare].append(members)
        self.states += len(states)

    def _add_actions(self, pieces: Indices, texts: list[str]) -> None:
        names = (text.partition("[")[0].strip() for text in texts)
        numbers = [self.actions.setdefault(name, len(self.actions)) for name in names]
        self.action_numbers.append(np.array(numbers, np.int32)[pieces])

    def _add_transitions(self, targets: Indices, pieces: Indices, texts: list[str]) -> None:
        if self.header.placeholders:
            texts = [self.header.placeholders.get(text.strip(), text) for text in texts]
        with on_lines(lambda piece: self.line_of(TRANSITION, self.transitions + int((pieces == piece).argmax()))):
            self.probabilities.append(probabilities_of(texts)[pieces])
        self.targets.append(targets.copy())
        self.transitions += len(targets)
        MODEL_TRANSITIONS.check(self.transitions, "transitions")

    def finish(self) -> tuple[Choices, dict[str, Integers]]:
        header = self.header
        check_count(header.states, self.states, "states")
        if header.names is not None and not self.ends_with_marker:
            raise ModelError(f"the last line, `{END_COMMENT}`, is missing; is the file cut short?")
        kinds = np.concatenate(self.kinds)
        kinds = kinds[kinds != 0]
        if not kinds.size:
            raise ModelError("there are no states")
        if kinds[0] != STATE:
            raise LineError("expected `state 0` first", self.line_of(kinds[0], 0))
        if (stray := np.flatnonzero((kinds[:-1] == STATE) & (kinds[1:] == TRANSITION))).size:
            position = np.count_nonzero(kinds[: stray[0]] == TRANSITION)
            raise LineError("a transition needs an `action` line above it", self.line_of(TRANSITION, int(position)))
        headings = np.flatnonzero(kinds != TRANSITION)
        is_action = kinds[headings] == ACTION
        outcomes = (np.diff(headings, append=len(kinds)) - 1)[is_action]
        state = (~is_action).cumsum(dtype=np.int32)[is_action] - 1
        per_state = np.bincount(state, minlength=self.states)
        if header.is_chain and per_state.max() > 1:
            raise ModelError(f"this is declared a DTMC, but state {per_state.argmax()} has several actions")
        if header.choices != len(state):
            if kinds[-1] == STATE:
                raise ModelError("the last state has no actions; is the file cut short?")
            if header.choices not in (None, len(state) + np.count_nonzero(per_state == 0)):
                check_count(header.choices or 0, len(state), "choices")
        columns = _drained(self.targets), _drained(self.probabilities)
        choices = Choices(state, _drained(self.action_numbers), list(self.actions), outcomes, *columns)
        return choices, {name: _drained(parts) for name, parts in self.labels.items()}


def _drained(parts: list[NDArray[Any]]) -> NDArray[Any]:
    """Concatenate, and let go of the parts."""
    whole = np.concatenate(parts)
    parts.clear()
    return whole


def _with_saved_names(states: int, choices: Choices, found: Mapping[str, Integers], names: SavedNames) -> CMP:
    check_count(names.states if isinstance(names.states, int) else len(names.states), states, "named states")
    words, transitions, _ = resolve_choices(states, choices, list(names.actions))
    actions = [names.actions.get(word, word) for word in words]
    labels: dict[str, Iterable[int]] = dict.fromkeys(names.labels.values(), ())
    # Storm needs `init`, so it is written even for a process without that label.
    labels |= {names.labels.get(word, word): found[word] for word in found if word != "init" or word in names.labels}
    return CMP(names.states, actions, transitions, labels=labels, initial=found.get("init"))
