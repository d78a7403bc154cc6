"""Times `dvc status` on an up-to-date chain of 200 stages: python dvc_status.py FOLDER."""

import hashlib
import json
import os
import subprocess
import sys
import time
from pathlib import Path

STAGES = 200
REPEATS = 5


def dvc(folder: Path, *args: str) -> str:
    command = [sys.executable, "-m", "dvc", *args]
    environment = os.environ | {"DVC_NO_ANALYTICS": "1"}
    return subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True, text=True).stdout


def entry(folder: Path, name: str) -> dict[str, object]:
    content = (folder / name).read_bytes()
    return {"path": name, "hash": "md5", "md5": hashlib.md5(content).hexdigest(), "size": len(content)}


def build(folder: Path) -> None:
    """Writes what `dvc repro` would leave behind, which takes it minutes. JSON is valid YAML."""
    folder.mkdir(parents=True, exist_ok=True)
    dvc(folder, "init", "--no-scm", "--force")
    dvc(folder, "config", "core.check_update", "false")
    (folder / "0.txt").write_text("0\n")
    stages, locks = {}, {}
    for i in range(1, STAGES + 1):
        source, target = f"{i - 1}.txt", f"{i}.txt"
        (folder / target).write_text(f"{i}\n")
        command, made = f"expr $(cat {source}) + 1 > {target}", entry(folder, target)
        stages[f"s{i}"] = {"cmd": command, "deps": [source], "outs": [target]}
        locks[f"s{i}"] = {"cmd": command, "deps": [entry(folder, source)], "outs": [made]}
        digest = str(made["md5"])
        cached = folder / ".dvc/cache/files/md5" / digest[:2] / digest[2:]
        cached.parent.mkdir(parents=True, exist_ok=True)
        cached.write_text(f"{i}\n")
        cached.chmod(0o444)
    (folder / "dvc.yaml").write_text(json.dumps({"stages": stages}))
    (folder / "dvc.lock").write_text(json.dumps({"schema": "2.0", "stages": locks}))


def main() -> None:
    folder = Path(sys.argv[1])
    if not (folder / "dvc.lock").exists():
        build(folder)
    seconds = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        status = dvc(folder, "status")
        seconds.append(time.perf_counter() - start)
        if "up to date" not in status:
            sys.exit(f"the pipeline is not up to date:\n{status}")
    print(json.dumps({"best_ms": round(1e3 * min(seconds), 1)}))


if __name__ == "__main__":
    main()
