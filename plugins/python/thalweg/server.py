"""The gRPC server that Thalweg starts, as go-plugin expects it."""

import contextlib
import faulthandler
import hashlib
import importlib.util
import inspect
import os
import sys
import sysconfig
import threading
import traceback
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NoReturn

import grpc

from .blocks import Block, Description, Metric, Result, SettingError, Stage
from .call import Call, Cancelled, Message, read_frame
from .data import Dataset, Json, Ref, Variable
from .model import Held, Model
from .plugin_pb2 import Frame

_PROTOCOL_VERSION = 1
_MAX_FRAME = 64 << 20
_SERVING = b"\x08\x01"  # grpc.health.v1.HealthCheckResponse


def load(path: str) -> list[type[Block]]:
    """Imports a file, and gives the types of block in it whose names do not begin with an underscore."""
    sys.path.insert(0, str(Path(path).parent))
    spec = importlib.util.spec_from_file_location(Path(path).stem, path)
    if spec is None or spec.loader is None:
        raise ImportError(f"{path} is not a Python file")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    found = [value for name, value in vars(module).items() if isinstance(value, type) and not name.startswith("_")]
    return [value for value in found if issubclass(value, Block) and not value.__module__.startswith("thalweg.")]


def fingerprint() -> str:
    """Covers what has been imported: installed packages by their versions, and other files by their content."""
    standard, parts = sysconfig.get_path("stdlib"), {sys.version.split()[0]}
    for name, module in list(sys.modules.items()):
        attributes = getattr(module, "__dict__", {})
        file = attributes.get("__file__")
        if not isinstance(file, str):
            continue
        if "site-packages" in file or "dist-packages" in file:
            if "." not in name and isinstance(version := attributes.get("__version__"), str):
                parts.add(f"{name} {version}")
        elif not file.startswith(standard) and os.path.isfile(file):
            parts.add(f"{name} {hashlib.sha256(Path(file).read_bytes()).hexdigest()}")
    return hashlib.sha256("\n".join(sorted(parts)).encode()).hexdigest()


def _failure(error: BaseException) -> Message:
    mistakes = error.exceptions if isinstance(error, ExceptionGroup) else (error,)
    errors: list[Json] = []
    for each in mistakes:
        if isinstance(each, SettingError):
            errors.append({"setting": each.setting, "name": each.name, "message": str(each)})
            continue
        if not isinstance(each, Cancelled):
            traceback.print_exception(each)
        errors.append({"message": f"{type(each).__name__}: {each}"})
    return Message("failed", {"errors": errors})


class Plugin:
    """Answers the host's calls, each in a thread of its own."""

    def __init__(self, *types: type[Block]) -> None:
        for block in types:
            if inspect.isabstract(block):
                missing = ", ".join(sorted(vars(block)["__abstractmethods__"]))
                raise TypeError(f"{block.__name__} lacks {missing}. If it is only a base, begin its name with _")
        self.types = {(block.kind, block.type_name()): block for block in types}
        self.manifest = {"types": [block.schema() for block in types], "fingerprint": fingerprint()}
        self.models: dict[int, Held] = {}

    def stream(self, frames: Iterator[Frame], _: object) -> Iterator[Frame]:
        """The Call method."""
        call = Call()

        def work(first: Frame) -> None:
            with contextlib.suppress(Cancelled):  # the host has hung up
                try:
                    call.finish(self.handle(read_frame(first), call))
                except BaseException as error:  # sys.exit too, which would end only this thread
                    call.finish(_failure(error))

        def listen() -> None:
            with contextlib.suppress(grpc.RpcError):
                call.listen(frames)

        threading.Thread(target=work, args=(next(frames),), daemon=True).start()
        threading.Thread(target=listen, daemon=True).start()
        yield from iter(call.outgoing.get, None)

    def handle(self, request: Message, call: Call) -> Message:
        """The answer to a request."""
        header = request.header
        call.threads = header.get("threads", 1)
        match request.method:
            case "manifest":
                return Message(header=self.manifest)
            case "echo":
                return Message(data=request.data)
            case "free":
                self.models.pop(header["model"], None)
                return Message()
            case "describe" | "run" | "score" | "new":
                return self._handle_block(request, call)
            case "load":
                of = self.types["model", header["type"]]
                assert issubclass(of, Model)
                held = self.models[header["model"]] = Held.loaded(of, header["config"], request.data["state"])
                return Message(header={"signature": held.signature})
        return self.models[header["model"]].handle(request, call)

    def _handle_block(self, request: Message, call: Call) -> Message:
        header, describing = request.header, request.method == "describe"

        def dataset(name: str, refs: list[Ref]) -> Dataset:
            return Dataset.from_header(header["datasets"][name]) if describing else call.dataset(*refs)

        settings = header.get("settings", {})
        block = self.types[header["kind"], header["type"]].from_json(settings, dataset)
        block.context = call
        if isinstance(block, Model):
            held = Held.declared(block, settings)
            if describing:
                return Message(header={"description": {"model": held.signature}})
            self.models[header["model"]] = held
            return Message(header={"signature": held.signature})
        if isinstance(block, Metric):
            pair = request.data["pair"]
            value = Variable((), block.score(pair["predicted"].values, pair["observed"].values))
            return Message(data={"score": Dataset(value=value)})
        assert isinstance(block, Stage)
        return _description(block.describe()) if describing else _result(block.run())


def _description(given: dict[str, Variable] | Description) -> Message:
    description = given if isinstance(given, Description) else Description(Dataset(given))
    dataset = None if description.dataset is None else Dataset(description.dataset).header()
    return Message(header={"description": vars(description) | {"dataset": dataset}})


def _result(given: dict[str, Variable] | Result) -> Message:
    result = given if isinstance(given, Result) else Result(Dataset(given))
    data = {} if result.dataset is None else {"dataset": result.dataset}
    return Message(header={"values": result.values, "summary": result.summary}, data=data)


def serve(*types: type[Block], handshake: int | None = None) -> NoReturn:
    """Offers the types to the Thalweg that started this program. Only a plugin run by `command` calls it itself."""
    if os.environ.get("THALWEG_PLUGIN") != "thalweg":
        sys.exit("This is a Thalweg plugin. Name it in a plugin block instead of running it.")
    if handshake is None:
        handshake = os.dup(1)
        os.dup2(2, 1)
    faulthandler.enable()
    stopped = threading.Event()

    def shut_down(*_: Any) -> bytes:
        stopped.set()
        return b""

    stream = grpc.stream_stream_rpc_method_handler(Plugin(*types).stream, Frame.FromString, Frame.SerializeToString)
    services = {
        "thalweg.plugin.v1.Plugin": {"Call": stream},
        "plugin.GRPCController": {"Shutdown": grpc.unary_unary_rpc_method_handler(shut_down)},
        "grpc.health.v1.Health": {"Check": grpc.unary_unary_rpc_method_handler(lambda *_: _SERVING)},
    }
    server = grpc.server(
        ThreadPoolExecutor(max_workers=4096),  # threads are made as they are needed
        [grpc.method_handlers_generic_handler(name, methods) for name, methods in services.items()],
        options=[("grpc.max_receive_message_length", _MAX_FRAME)],
    )
    address = os.path.join(os.environ["PLUGIN_UNIX_SOCKET_DIR"], "plugin")
    server.add_insecure_port(f"unix:{address}")
    server.start()
    os.write(handshake, f"1|{_PROTOCOL_VERSION}|unix|{address}|grpc\n".encode())
    stopped.wait()
    os._exit(0)  # without waiting for calls that ignore their cancellation
