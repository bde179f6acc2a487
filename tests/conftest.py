import os
import signal
import sys
from pathlib import Path
from unittest import mock

import cv2
import pytest

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
os.environ["YOLO_OFFLINE"] = "true"
os.environ["YOLO_AUTOINSTALL"] = "false"
# A shell's background job ignores Ctrl-C, and would pass that on to the commands under test.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def _process_restored():
    """Ultralytics and the commands set thread counts, and a model's rounding follows those."""
    torch = sys.modules.get("torch")
    torch_threads, opencv_threads = torch and torch.get_num_threads(), cv2.getNumThreads()
    with mock.patch.dict(os.environ):
        yield
    if cv2.getNumThreads() != opencv_threads:
        cv2.setNumThreads(opencv_threads)
    if torch and torch.get_num_threads() != torch_threads:
        torch.set_num_threads(torch_threads)


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("ROBIT_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set ROBIT_TEST_DATA to the folder of real samples")
    return Path(folder).resolve()
