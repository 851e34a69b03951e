"""The model folder: weights as safetensors, and JSON for the rest. Nothing is pickled."""

from pathlib import Path

import numpy as np
from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError
from safetensors import numpy as safetensors

from raysad.configuration import first_problem
from raysad.errors import RaysadError
from raysad.io.files import File, PathLike
from raysad.io.output import Layout
from raysad.io.versioned import read_description, write_description
from raysad.pose.calibration import Calibration
from raysad.pose.expectation import Expectation
from raysad.pose.model import Model, TrainedNetwork, TrainingRecord
from raysad.pose.network import Network
from raysad.pose.normalise import Scaler
from raysad.pose.settings import PoseSettings

FORMAT_VERSION = 1
WEIGHTS, LOGS = "model.safetensors", "tensorboard"
MODEL_FOLDER = Layout("model.json", (WEIGHTS, LOGS))


class _Description(BaseModel):
    settings: PoseSettings
    training: TrainingRecord
    scaler: Scaler | None
    expectation: Expectation | None
    calibration: Calibration


def write_model(model: Model, folder: Path) -> None:
    (folder / WEIGHTS).write_bytes(safetensors.save(model.network.weights))
    description = _Description(
        settings=model.settings,
        training=model.training,
        scaler=model.network.scaler,
        expectation=model.network.expectation,
        calibration=model.calibration,
    )
    write_description(folder / MODEL_FOLDER.marker, FORMAT_VERSION, description.model_dump())


def read_model(where: Model | PathLike) -> Model:
    if isinstance(where, Model):
        return where
    folder = File.at(where)
    content = read_description(folder, MODEL_FOLDER.marker, FORMAT_VERSION, "model")
    damaged = "is damaged: {} Copy the model folder again, or retrain.".format
    try:
        stored = _Description.model_validate(content)
    except ValidationError as error:
        raise RaysadError(
            f"{folder / MODEL_FOLDER.marker} {damaged(first_problem(error))}"
        ) from None
    file = folder / WEIGHTS
    try:
        weights = safetensors.load(file.bytes())
    except SafetensorError as error:
        raise RaysadError(f"{file} {damaged(f'{error}.')}") from None
    expected = {name: value.shape for name, value in Network(stored.settings).weights().items()}
    if expected != {name: value.shape for name, value in weights.items()}:
        raise RaysadError(f"{file} {damaged('its weights do not fit the settings.')}")
    if not all(np.isfinite(value).all() for value in weights.values()):
        raise RaysadError(f"{file} {damaged('some weights are not numbers.')}")
    network = TrainedNetwork(stored.settings, weights, stored.scaler, stored.expectation)
    return Model(network, stored.calibration, stored.training)
