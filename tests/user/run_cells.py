"""Usage: run_cells.py KERNEL CELL... Runs the cells in a real kernel, and prints their outputs."""

import json
import sys

import nbclient
from jupyter_client import KernelManager
from nbformat.v4 import new_code_cell, new_notebook

notebook = new_notebook(cells=[new_code_cell(source) for source in sys.argv[2:]])
manager = KernelManager(kernel_name=sys.argv[1], transport="ipc")
nbclient.NotebookClient(notebook, km=manager, allow_errors=True).execute(cleanup_kc=True)
json.dump([cell.outputs for cell in notebook.cells], sys.stdout)
