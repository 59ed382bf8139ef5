"""Usage: notebook.py CELL... Runs the cells in a real kernel, and then prints the last's output."""

import sys

import nbclient
from jupyter_client import KernelManager
from nbformat.v4 import new_code_cell, new_notebook

notebook = new_notebook(cells=[new_code_cell(source) for source in sys.argv[1:]])
manager = KernelManager(transport="ipc")
nbclient.NotebookClient(notebook, km=manager, allow_errors=True).execute(cleanup_kc=True)
print(*(output.get("text", "") for output in notebook.cells[-1].outputs), sep="")
