import os
from pathlib import Path

import pytest
import torch

from raysad import synthetic
from tests.helpers import train_in_process

# Threads that spin while Ray holds the other cores make small steps many times slower.
torch.set_num_threads(1)


@pytest.fixture(scope="session")
def normal():
    return synthetic.scene("normal", 240, seed=10).poses


@pytest.fixture(scope="session")
def odd():
    return synthetic.scene("odd", 45, synthetic.ODD_KINDS, seed=11)


@pytest.fixture(scope="session")
def model(normal):
    return train_in_process(normal, {"train.steps": 400, "train.batch_size": 128})


@pytest.fixture(scope="session")
def paper_model(normal):
    changes = {"train.steps": 30, "train.batch_size": 64, "score.samples": 3, "score.views": 2}
    return train_in_process(normal, changes | {"calibration.max_network_calls": 20_000}, "paper")


@pytest.fixture(scope="session")
def model_folder(model, tmp_path_factory):
    from raysad.io.models import write_model

    folder = tmp_path_factory.mktemp("model")
    write_model(model, folder)
    return folder


@pytest.fixture(scope="module")
def local_ray():
    from raysad.distributed.runtime import embedded

    with embedded():
        yield


@pytest.fixture(scope="session")
def real_data():
    """A folder that holds HR-Avenue and the other public sets."""
    if not os.environ.get("RAYSAD_DATA"):
        pytest.skip("RAYSAD_DATA is not set")
    return Path(os.environ["RAYSAD_DATA"])
