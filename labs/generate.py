"""Write the students' notebooks: the labs in solutions/, with the solutions removed.

With --html DIR, also run the solutions and save each as a web page there.
"""

import argparse
from pathlib import Path

import jupytext
import nbformat
from nbconvert import HTMLExporter
from nbconvert.preprocessors import ExecutePreprocessor
from nbgrader.preprocessors import ClearSolutions

LABS_DIRECTORY = Path(__file__).parent
KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}


def make_solution_notebook(source: Path) -> nbformat.NotebookNode:
    notebook = jupytext.read(source, fmt="py:percent")
    install_code = (LABS_DIRECTORY / "first_cell.py").read_text(encoding="utf-8").strip()
    notebook.cells.insert(1, nbformat.v4.new_code_cell(install_code))  # just under the title
    notebook.metadata = {"kernelspec": KERNEL}
    for index, cell in enumerate(notebook.cells):
        cell.id = f"cell-{index}"  # random ids would change the file on every run
        cell.metadata = {}
    return notebook


def make_student_notebook(source: Path) -> nbformat.NotebookNode:
    preprocessor = ClearSolutions(enforce_metadata=False, text_stub="*Your notes.*")
    return preprocessor.preprocess(make_solution_notebook(source), {})[0]


def render_html(source: Path, output_directory: Path) -> str:
    """Run a lab with its solutions in `output_directory`, and return it as HTML."""
    notebook = make_solution_notebook(source)
    ExecutePreprocessor().preprocess(notebook, {"metadata": {"path": output_directory}})
    return HTMLExporter().from_notebook_node(notebook, {"metadata": {"name": source.stem}})[0]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--html", type=Path, metavar="DIR")
    output_directory = parser.parse_args().html
    sources = sorted(LABS_DIRECTORY.glob("solutions/*.py"))
    for source in sources:
        nbformat.write(make_student_notebook(source), LABS_DIRECTORY / f"{source.stem}.ipynb")
    for source in sources if output_directory else ():
        output_directory.mkdir(parents=True, exist_ok=True)
        html_path = output_directory / f"{source.stem}.html"
        html_path.write_text(render_html(source, output_directory), encoding="utf-8")
        print(f"wrote {html_path}")
