"""Take an example from validation to a package, with recorded, model-labelled answers."""

import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# Each command, and the recording that answers its worksheets.
STEPS = {
    "validate status-update": None,
    "improve status-update --label model-labelled --apply": "improve-answers.json",
    "eval status-update --tasks --runs 2 --label model-labelled": "eval-answers.json",
    "grade status-update-workspace/results.json --threshold 0.8": None,
    "package status-update": None,
}


def main(folder: Path) -> None:
    skill = shutil.copytree(
        ROOT / "examples/status-update", folder / "status-update", dirs_exist_ok=True
    )
    (skill / "SKILL.md.tmpl").replace(skill / "SKILL.md")
    try:
        for step, recording in STEPS.items():
            print(f"\n$ skill-creator {step}", flush=True)
            program = [ROOT / "scripts/cli.py"]
            if recording:
                program = [ROOT / "examples/replay.py", skill.resolve() / "evals" / recording]
            subprocess.run([sys.executable, *program, *step.split()], cwd=folder, check=True)
    finally:
        # A checkout may be mounted, and a second SKILL.md in it would load as a skill.
        shutil.rmtree(skill)
    print(f"\nReport:  {folder / 'status-update-workspace/report.html'}")
    print(f"Archive: {folder / 'status-update.skill'}")


if __name__ == "__main__":
    output = ROOT / "build/demo"
    shutil.rmtree(output, ignore_errors=True)
    main(output)
