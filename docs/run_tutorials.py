"""Execute the tutorials. With ``--save``, store their new output in them.

python docs/run_tutorials.py [--save] [NOTEBOOK ...]
"""

import argparse
import os
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--save", action="store_true")
    parser.add_argument("notebooks", nargs="*", type=Path)
    args = parser.parse_args()
    os.environ.pop("MPLBACKEND", None)  # Figures go into the notebook.
    for path in args.notebooks or sorted(Path(__file__).parents[1].glob("tutorials/*.ipynb")):
        notebook = nbformat.read(path, as_version=4)
        with tempfile.TemporaryDirectory() as folder:
            NotebookClient(notebook, timeout=900, record_timing=False).execute(cwd=folder)
        if args.save:
            for cell in notebook.cells:  # Progress bars and other libraries' warnings vary from run to run.
                if "outputs" in cell:
                    cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
            nbformat.write(notebook, path)
        print("ran", path.name)
