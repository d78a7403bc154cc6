"""One call from the host: its frames, and what a plugin may ask for while it runs."""

import json
import math
import os
import queue
import secrets
import socket
import threading
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .data import Dataset, Json, Ref, Variable, decode, encode
from .plugin_pb2 import Attachment, Frame

_MAX_INLINE = 256 << 10
_CHECKPOINT = "checkpoint"


class Cancelled(BaseException):
    """The user has stopped the run. Like KeyboardInterrupt, it passes `except Exception`."""


@dataclass
class Message:
    """A decoded frame."""

    method: str = "done"
    header: Json = field(default_factory=dict)
    data: dict[str, Dataset] = field(default_factory=dict)
    checkpoint: bytes | None = None


def _dial(ticket: int) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(os.environ["THALWEG_BULK_SOCKET"])
    connection.sendall(ticket.to_bytes(8, "little"))
    return connection


def _receive_bulk(frame: Frame) -> Iterator[NDArray[np.uint8]]:
    with _dial(frame.ticket) as connection:
        for attachment in frame.attachments:
            content = np.empty(attachment.size, np.uint8)
            rest = content.data
            while rest:
                count = connection.recv_into(rest, 0, socket.MSG_WAITALL)
                if count == 0:
                    raise ConnectionError("the host stopped sending")
                rest = rest[count:]
            yield content


def read_frame(frame: Frame) -> Message:
    """Decodes a frame, fetching its attachments if they are large."""
    message = Message(frame.method, json.loads(frame.header or b"{}"))
    inline = (np.frombuffer(attachment.data, np.uint8).copy() for attachment in frame.attachments)
    for attachment, content in zip(frame.attachments, _receive_bulk(frame) if frame.ticket else inline, strict=True):
        if attachment.name == _CHECKPOINT:
            message.checkpoint = content.tobytes()
        else:
            message.data[attachment.name] = decode(content)
    return message


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise TypeError(f"a {type(value).__name__} cannot be sent as JSON")


class Context:
    """The running stage, as a block sees it through `self.context`. Outside Thalweg, its reports go nowhere."""

    threads = 1
    """The stage's share of the cores, which must not affect its result."""
    cancelled = False
    """Whether the user has stopped the run. There are then ten seconds in which to checkpoint."""

    def _send(self, message: Message) -> None:
        pass

    def _ask(self, message: Message) -> Message:
        return Message()

    def progress(self, done: int, total: int, loss: float = 0.0, phase: str = "") -> None:
        """Says how far the work has come. Raises Cancelled if the run has been stopped."""
        if self.cancelled:
            raise Cancelled
        report = {"done": int(done), "total": int(total), "phase": phase}
        self._send(Message("progress", {"progress": report | {"loss": float(loss) if math.isfinite(loss) else 0}}))

    def log(self, message: str) -> None:
        """Shows a line to the person watching."""
        self._send(Message("log", {"message": str(message)}))

    def checkpoint(self, state: bytes) -> None:
        """Saves the state from which a stopped fit or run can go on."""
        self._ask(Message("checkpoint", checkpoint=state))

    def resume(self) -> bytes | None:
        """The last checkpoint, if the stage was stopped before."""
        return self._ask(Message("resume")).checkpoint

    def dataset(self, *refs: Ref) -> Dataset:
        """The union of datasets or variables that the block's settings refer to."""
        return self._ask(Message("dataset", {"refs": [asdict(ref) for ref in refs]})).data["dataset"]

    def predict(self, model: Ref, inputs: Mapping[str, Variable]) -> Dataset:
        """The outputs of a model that the block's settings refer to."""
        return self._ask(Message("evaluate", {"refs": [asdict(model)]}, {"inputs": Dataset(inputs)})).data["outputs"]


class Call(Context):
    """The plugin's end of a stream. `outgoing` holds the frames to send, and then None."""

    def __init__(self) -> None:
        # Bounded, so that a plugin that reports faster than the host reads is held back.
        self.outgoing: queue.Queue[Frame | None] = queue.Queue(64)
        self._answers: queue.SimpleQueue[Message | None] = queue.SimpleQueue()
        self._sending, self._asking = threading.Lock(), threading.Lock()
        self._closed = False

    def listen(self, frames: Iterator[Frame]) -> None:
        """Takes what the host sends during the call, until the stream ends."""
        try:
            for frame in frames:
                if frame.method == "cancel":
                    self.cancelled = True
                else:
                    self._answers.put(read_frame(frame))
        finally:
            self.cancelled = self._closed = True
            self._answers.put(None)
            self.outgoing.put(None)

    def finish(self, answer: Message) -> None:
        """Sends the call's last frame."""
        self._send(answer)
        self.outgoing.put(None)

    def _send(self, message: Message) -> None:
        if self._closed:
            raise Cancelled
        header = json.dumps(message.header, allow_nan=False, default=_plain)
        contents = {name: encode(dataset) for name, dataset in message.data.items()}
        if message.checkpoint is not None:
            contents[_CHECKPOINT] = [memoryview(message.checkpoint)]
        sizes = {name: sum(piece.nbytes for piece in pieces) for name, pieces in contents.items()}
        ticket = secrets.randbits(64) | 1 if sum(sizes.values()) > _MAX_INLINE else 0
        attachments = [
            Attachment(name=name, size=sizes[name], data=b"" if ticket else b"".join(pieces))
            for name, pieces in contents.items()
        ]
        with self._sending:
            frame = Frame(method=message.method, header=header.encode(), attachments=attachments, ticket=ticket)
            self.outgoing.put(frame)
            if ticket:
                with _dial(ticket) as connection:
                    for pieces in contents.values():
                        for piece in pieces:
                            connection.sendall(piece)

    def _ask(self, message: Message) -> Message:
        with self._asking:
            self._send(message)
            answer = self._answers.get()
        if answer is None:
            raise Cancelled
        if answer.method == "failed":
            raise RuntimeError("; ".join(error["message"] for error in answer.header["errors"]))
        return answer
