import os
import signal
from pathlib import Path

import pytest

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
os.environ["YOLO_OFFLINE"] = "true"
# A shell's background job ignores Ctrl-C, and would pass that on to the commands under test.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("ROBIT_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set ROBIT_TEST_DATA to the folder of real samples")
    return Path(folder).resolve()
