"""Adds what is new to surface.txt and to the saved models. It changes nothing that is there."""

import json
import lzma
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import mlreg
from mlreg.storage.model_files import FORMAT
from release import cases, surface


def keep(result, dataset, path):
    """The model file is packed, as one for text has a quarter of a million columns."""
    kept = {"shown": result.to_json()}
    with TemporaryDirectory() as folder:
        result.save(saved := Path(folder, "model"))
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
    found, folder = surface.declarations(), cases.HERE / "models" / str(FORMAT)
    folder.mkdir(parents=True, exist_ok=True)
    for name, command in surface.COMMANDS.items():
        said = subprocess.check_output(
            [sys.executable, "-m", "mlreg_cli", *command.split(), "--json"]
        )
        found[f"json {name}"] = surface.keys(json.loads(said))
    for case in cases.CASES:
        result, dataset = cases.run(case)
        found[f"json run {case}"] = surface.keys_of_run(result)
        found[f"model {case}"] = surface.shown(dir(result.model))
        if not (path := folder / f"{case}.xz").exists():
            keep(result, dataset, path)
    for owner, words in (surface.listed() if surface.LIST.exists() else {}).items():
        found[owner] = found.get(owner, set()) | words
    lines = (f"{owner}: {' '.join(sorted(found[owner]))}\n" for owner in sorted(found))
    surface.LIST.write_text("".join(lines), encoding="utf-8")


if __name__ == "__main__":
    main()
