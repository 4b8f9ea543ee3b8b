"""Adds what is new to surface.txt and to the saved models. It changes nothing that is there."""

import json
import lzma
import subprocess
import sys
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

import mlreg
from release import cases, surface


def keep(result, dataset, case):
    """In the folder of the format version that it is saved in, unless it is there."""
    kept = {"shown": result.to_json()}
    with TemporaryDirectory() as folder:
        result.save(saved := Path(folder, "model"))
        with zipfile.ZipFile(saved) as archive:
            version = json.loads(archive.read("model.json"))["format_version"]
        if (path := cases.HERE / "models" / str(version) / f"{case}.xz").exists():
            return
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(lzma.compress(saved.read_bytes()))
        rows = "" if result.task == "recording" else cases.first_rows(dataset)
        for options in {"probabilities": True}, {}:
            try:
                found = cases.predicted(result, rows, Path(folder), **options)
            except mlreg.InputError as refusal:
                reason = refusal
            else:
                kept |= {"rows": rows, "options": options, "predictions": found}
                break
        else:
            print(f"{path.stem} is kept without predictions: {reason}")
    path.with_suffix(".json").write_text(json.dumps(kept) + "\n", encoding="utf-8")


def main():
    found = surface.declarations()
    for name, command in surface.COMMANDS.items():
        said = subprocess.check_output(
            [sys.executable, "-m", "mlreg_cli", *command.split(), "--json"]
        )
        found[f"json {name}"] = surface.keys(json.loads(said))
    for case in cases.CASES:
        result, dataset = cases.run(case)
        found[f"json run {case}"] = surface.keys_of_run(result)
        found[f"model {case}"] = surface.shown(dir(result.model))
        keep(result, dataset, case)
    for owner, words in (surface.listed() if surface.LIST.exists() else {}).items():
        found[owner] = found.get(owner, set()) | words
    lines = (f"{owner}: {' '.join(sorted(found[owner]))}\n" for owner in sorted(found))
    surface.LIST.write_text("".join(lines), encoding="utf-8")


if __name__ == "__main__":
    main()
