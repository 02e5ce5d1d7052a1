# This cell installs mdcnn-tf if it is missing, as it is on Colab. Otherwise it does nothing.
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

PACKAGE = ""  # the URL that your lecturer gave you, or upload the .whl file instead

if not find_spec("mdcnn_tf"):
    if source := PACKAGE or next(Path().glob("mdcnn_tf-*.whl"), None):
        subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", str(source)], check=True)
    else:
        print("Upload the mdcnn_tf .whl file or fill in PACKAGE, and then run this cell again.")
