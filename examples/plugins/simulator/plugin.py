"""An existing command-line simulator as a Thalweg model, run from a template of its input file."""

import hashlib
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from thalweg import Array, Cancelled, Model, SettingError, setting

PLACEHOLDER = re.compile(r"\{\{\s*(\w+)(?::([^}]*?))?\s*\}\}")


class Program(Model):
    """Runs a program in an empty folder, on an input file made from a template.

    In the template, {{name}} stands for a parameter or an input, and {{name:10.4f}} formats it for fixed columns.
    The program runs once for each point, and the last row of its table counts. But if the template has {{rows}},
    a line of inputs for each point, it runs once and gives a row for each; {{count}} is their number.
    """

    program: Path = setting("The executable.")
    arguments: list[str] = setting("Its arguments. The input file is also its standard input.", [])
    template: Path = setting("The template of its input file.")
    input_file: str = setting("The name under which it expects that file.", "input.txt")
    output_file: str | None = setting("The file that it writes its table to, if not standard output.", None)
    files: list[Path] = setting("Other files to copy into its folder.", [])
    ranges: dict[str, list[float]] = setting("The [low, high] of each parameter in the template.", {})

    bounds = {}

    def check(self) -> None:
        for name, limits in self.ranges.items():
            if len(limits) != 2 or limits[0] >= limits[1]:
                raise SettingError("ranges", f"the range of {name} must be [low, high]", name)
        self.bounds = {name: (low, high) for name, (low, high) in self.ranges.items()}
        # A fitted model keeps what it ran with, since these paths may hold something else by the time that it predicts.
        self.state = {"template": self.template.read_bytes(), "program": _digest(self.program)}
        self.state |= {f"file {path.name}": path.read_bytes() for path in self.files}
        used = {name for name, _ in PLACEHOLDER.findall(self._template)}
        known = {*self.ranges, *({"rows", "count"} if "rows" in used else self.inputs)}
        if unknown := used - known:
            raise SettingError(
                "template", f"the template has {min(unknown)}, but only {', '.join(sorted(known))} are known"
            )
        if unused := known - used - {"count"}:
            raise SettingError("template", f"the template never uses {min(unused)}")

    @property
    def _template(self) -> str:
        return str(self.state["template"].decode(errors="surrogateescape"))

    def predict(self, x: Array) -> Array:
        if _digest(self.program) != self.state["program"]:
            raise ValueError(f"{self.program} is no longer the program that this model was made with")
        values = {name: float(value) for name, value in self.parameters.items()}
        if any(name == "rows" for name, _ in PLACEHOLDER.findall(self._template)):
            if len(self.layout) != 1:
                raise ValueError(f"rows run along one dimension, but the inputs lie over {', '.join(self.layout)}")
            return self._run(values, x)
        results = []
        for done, point in enumerate(x.tolist()):
            self.context.progress(done, len(x))
            results.append(self._run(values | dict(zip(self.inputs, point, strict=True)), x)[-1])
        return np.array(results)

    def _run(self, values: dict[str, float], x: Array) -> Array:
        def fill(match: re.Match[str]) -> str:
            name, style = match[1], match[2] or ""
            if name == "rows":
                return "\n".join(("" if style else " ").join(format(v, style) for v in row) for row in x.tolist())
            return format(values.get(name, len(x)), style)

        with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile() as printed:
            folder = Path(scratch)
            for path in self.files:
                (folder / path.name).write_bytes(self.state[f"file {path.name}"])
            (folder / self.input_file).write_text(PLACEHOLDER.sub(fill, self._template), errors="surrogateescape")
            with (folder / self.input_file).open() as given:
                status = self._wait(
                    subprocess.Popen([self.program, *self.arguments], cwd=folder, stdin=given, stdout=printed)
                )
            printed.seek(0)
            if status != 0:
                print(printed.read()[-2000:].decode(errors="replace"))
                raise RuntimeError(f"{self.program.name} ended with status {status}")
            table = (folder / self.output_file).read_bytes() if self.output_file else printed.read()
        return read_table(table.decode(errors="replace"), self.outputs)

    def _wait(self, process: subprocess.Popen[bytes]) -> int:
        while not self.context.cancelled:
            try:
                return process.wait(0.2)
            except subprocess.TimeoutExpired:
                continue
        process.kill()
        raise Cancelled


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def read_table(text: str, names: list[str]) -> Array:
    """The named columns of the numbers below the last line that has all the names. Blanks or commas part columns."""
    lines = [line.lstrip("#").replace(",", " ").split() for line in text.splitlines()]
    headers = [i for i, line in enumerate(lines) if set(names) <= set(line)]
    if not headers:
        raise ValueError(f"the program gave no table with the columns {', '.join(names)}:\n{text[-500:]}")
    header, rows = lines[headers[-1]], []
    for line in lines[headers[-1] + 1 :]:
        if line and re.match(r"[-+]?(\.?\d|nan$|inf(inity)?$|\*{3,}$)", line[0], re.IGNORECASE):
            if len(line) != len(header):
                raise ValueError(f"the program's row {' '.join(line)!r} does not have {len(header)} columns")
            rows.append([float(line[header.index(name)].lower().replace("d", "e")) for name in names])  # Fortran's 1d3
        elif rows and line:
            break
    if not rows:
        raise ValueError(f"the program's table of {', '.join(names)} has no rows")
    return np.array(rows)
